import asyncio
import random
from types import SimpleNamespace

import pytest

from scoreline.core.errors import Unavailable
from scoreline.server.jobs import admission, bodies, machine
from scoreline.server.jobs.pools import Claim, Pool
from scoreline.server.settings import Settings


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/", {"memory.max": "1000000", "cpu.max": "50000 100000"}),
        ("0::/pod/box", {"pod/memory.max": "1000000", "pod/box/memory.max": "max", "pod/cpu.max": "100000 100000"}),
        (
            "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc",
            {
                "memory/memory.limit_in_bytes": "1000000",
                "cpu/cpu.cfs_quota_us": "80000",
                "cpu/cpu.cfs_period_us": "100000",
                "cpu/docker/cpu.cfs_quota_us": "-1",
                "cpu/docker/cpu.cfs_period_us": "100000",
            },
        ),
    ],
)
def test_the_control_groups_limits_hold(tmp_path, monkeypatch, membership, files):
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "membership")
    assert (machine.usable_cores(), machine.usable_memory()) == (1, 1_000_000)


@pytest.mark.parametrize(("memory", "slots"), [("1GiB", 4), ("64GiB", 64)])
def test_a_small_server_on_a_large_machine_starts_no_more_workers_than_fit(monkeypatch, memory, slots):
    monkeypatch.setattr(admission, "usable_cores", lambda: 64)
    lanes = admission.Admission(Settings(memory_bytes=memory))
    assert lanes.quick.capacity == lanes.heavy.capacity == slots


def test_on_windows_a_worker_keeps_no_hold_on_the_file_of_a_body(tmp_path, monkeypatch):
    (path := tmp_path / "body").write_bytes(b"before")
    monkeypatch.setattr(bodies, "sys", SimpleNamespace(platform="win32"))
    body = bodies.SharedBody(str(path), 3).mapped()
    path.write_bytes(b"after")
    assert body == b"bef"


@pytest.mark.parametrize("seed", range(10))
def test_growing_and_cancelled_claims_never_overdraw_leak_or_deadlock(seed):
    chance, pool, served = random.Random(seed), Pool("test", 100, 1000, 3600), []

    async def user():
        with Claim(pool) as claim:
            for size in sorted(chance.sample(range(1, 101), chance.randint(1, 3))):
                await claim.grow_to(size)
                assert claim.size == size <= pool.used <= 100
                await asyncio.sleep(0)
        served.append(claim)

    async def crowd():
        users = [asyncio.create_task(user()) for _ in range(100)]
        for leaver in chance.sample(users, 30):
            await asyncio.sleep(0)
            leaver.cancel()
        return await asyncio.wait_for(asyncio.gather(*users, return_exceptions=True), 10)

    assert all(isinstance(end, Unavailable | asyncio.CancelledError | None) for end in asyncio.run(crowd()))
    assert (pool.used, len(pool.queue)) == (0, 0)
    assert len(served) > 35
