import json
import random

from scoreline.readers.json import _short_integers


def test_the_shortcut_reads_what_json_reads_or_declines():
    generator, taken = random.Random(0), 0
    for _ in range(4000):
        numbers = [generator.randrange(10 ** generator.randint(1, 8)) for _ in range(generator.randint(2, 6))]
        text = list(generator.choice([",", ", "]).join(map(str, numbers)))
        for _ in range(generator.randint(0, 2)):
            text.insert(generator.randrange(len(text) + 1), generator.choice('0019 ,-.e"\n\0/:['))
        piece = "".join(text).encode()
        if (column := _short_integers(piece)) is not None:
            assert column.values.tolist() == json.loads(b"[%b]" % piece)
            taken += 1
    assert taken > 1000
