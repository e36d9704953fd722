"""The server's half of the page. One upload gives the form for a table and, once that is answered, its report."""
