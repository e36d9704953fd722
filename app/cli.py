"""The `scoreline` command."""

import argparse

import uvicorn


def main() -> None:
    parser = argparse.ArgumentParser(prog="scoreline", description="An HTTP service that scores models.")
    serve = parser.add_subparsers(dest="command", required=True).add_parser("serve", help="run the server")
    serve.add_argument("--host", default="127.0.0.1")
    serve.add_argument("--port", type=int, default=8000)
    serve.add_argument("--workers", type=int, default=1)
    arguments = parser.parse_args()
    uvicorn.run("app.main:app", host=arguments.host, port=arguments.port, workers=arguments.workers, access_log=False)
