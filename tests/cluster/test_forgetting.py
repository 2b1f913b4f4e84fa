"""A real redis-server that loses data, or might have: the shared cap fails closed."""

import asyncio
import json
import shutil

import pytest

from suffice.cluster import QuotaUnavailable, SharedQuota, link
from suffice.errors import InputError
from tests.cluster.conftest import RedisServer
from tests.cluster.test_quota import (
    SEVEN,
    ask,
    books,
    command,
    eventually,
    held_until,
    opened,
    priced,
)
from tests.servers import until

MONEY = "suffice:{default}:money"
EVERY_SECOND = "--appendonly", "yes"
ALWAYS = *EVERY_SECOND, "--appendfsync", "always"
NO_CONFIG = "--rename-command", "CONFIG", ""


def newcomer(server):
    """A model under a $1 cap, in a process that has seen nothing yet."""
    link._link.cache_clear()
    return priced(SEVEN, SharedQuota(server.url, usd=1), max_tokens=10)


async def spend(server, calls):
    """The dollars billed for up to that many calls."""
    model = newcomer(server)
    for _ in range(calls):
        await ask(model)
    await model.shared.spending()  # Waits for the last settlement.
    return round(0.04 * len(model.requests), 2)


async def assert_refused(server, words):
    model = newcomer(server)
    with pytest.raises(QuotaUnavailable, match=words):
        await ask(model)
    assert not model.requests


@pytest.fixture
def replica(redis_server, tmp_path):
    (tmp_path / "replica").mkdir()
    server = RedisServer(tmp_path / "replica")
    server.start(*ALWAYS)
    yield server
    server.kill()


async def follow(follower, leader):
    leader.client.config_set("repl-diskless-sync-delay", 0)
    follower.client.config_set("masterauth", leader.password)
    follower.client.replicaof("127.0.0.1", leader.port)
    await until(lambda: follower.client.info()["master_link_status"] == "up", 30)


@pytest.mark.parametrize("options", [(), NO_CONFIG])
async def test_a_crash_and_a_resume_stay_under_the_cap(redis_server, options):
    redis_server.restart(*options)
    await opened(redis_server, 1)
    billed = await spend(redis_server, 2)
    redis_server.client.save()
    billed += await spend(redis_server, 18)
    redis_server.restart(*options)
    await assert_refused(redis_server, r"has restarted.* show \$0\.08.*--new-period --spent USD")

    shown = await command("-m", "suffice", "quota", redis_server.url)
    output, errors = await shown.communicate()
    assert (json.loads(output)["spent"], bool(shown.returncode)) == (0.08, True)
    assert b"may have forgotten" in errors
    await assert_refused(redis_server, "has restarted")

    stated = await command(
        "-m", "suffice", "quota", redis_server.url, "--new-period", "--spent", billed
    )
    assert (json.loads((await stated.communicate())[0])["spent"], stated.returncode) == (0.8, 0)
    assert billed + await spend(redis_server, 30) == pytest.approx(0.96)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (EVERY_SECOND, EVERY_SECOND),
        (EVERY_SECOND, ALWAYS),
        (ALWAYS, ()),
        ((*ALWAYS, "--no-appendfsync-on-rewrite", "yes"), ALWAYS),
        ((*ALWAYS, *NO_CONFIG), (*ALWAYS, *NO_CONFIG)),
    ],
)
async def test_a_restart_that_may_have_lost_writes_stops_spending(redis_server, before, after):
    redis_server.restart(*before)
    await opened(redis_server, 1)
    redis_server.client.save()
    await spend(redis_server, 2)
    redis_server.restart(*after)
    await assert_refused(redis_server, "has restarted")


async def test_a_clean_restart_does_not_lift_an_earlier_doubt(redis_server):
    redis_server.restart(*EVERY_SECOND)
    await opened(redis_server, 1)
    for _ in range(2):
        redis_server.restart(*ALWAYS)
        await assert_refused(redis_server, "has restarted")


async def test_a_server_that_syncs_every_write_restarts_freely(redis_server):
    redis_server.restart(*ALWAYS)
    await opened(redis_server, 1)
    billed = []
    for _ in range(3):
        billed.append(await spend(redis_server, 10))
        redis_server.restart(*ALWAYS)
    assert billed == [0.4, 0.4, 0.16]


async def test_syncing_that_was_turned_off_vouches_for_nothing(redis_server):
    redis_server.restart(*ALWAYS)
    quota = await opened(redis_server, 1)
    redis_server.client.config_set("appendfsync", "everysec")
    await ask(priced(SEVEN, quota, max_tokens=10))
    await quota.spending()
    redis_server.restart(*ALWAYS)
    await assert_refused(redis_server, "has restarted")


async def test_syncing_turned_on_after_loading_a_snapshot_vouches_for_nothing(redis_server):
    redis_server.restart(*ALWAYS)
    await opened(redis_server, 1)
    redis_server.client.save()
    await spend(redis_server, 2)
    redis_server.restart("--appendfsync", "always")
    redis_server.client.config_set("appendonly", "yes")
    await assert_refused(redis_server, "has restarted")


async def test_a_running_process_notices_a_restored_backup(redis_server, tmp_path):
    redis_server.restart(*ALWAYS)
    quota = await opened(redis_server, 1)
    shutil.copytree(tmp_path / "appendonlydir", tmp_path / "backup")
    await ask(priced(SEVEN, quota, max_tokens=10))
    await quota.spending()
    redis_server.restart(*ALWAYS, "--appenddirname", "backup")
    with pytest.raises(QuotaUnavailable, match=r"older copy.* show \$0\.04"):
        await quota.check()
    await assert_refused(redis_server, "older copy")
    await SharedQuota(redis_server.url).new_period(spent=0.01)
    assert (await ask(priced(SEVEN, quota, max_tokens=10))).answer == "7"


@pytest.mark.parametrize("then", ["promoted", "restarted", "failed back"])
async def test_a_replica_that_lagged_is_not_trusted(redis_server, replica, then):
    redis_server.restart(*ALWAYS)
    await opened(redis_server, 1)
    await follow(replica, redis_server)
    assert await spend(redis_server, 1) == 0.04  # Gaining a replica stops nobody.
    await until(lambda: replica.client.hget(MONEY, "spent") == "40000000")
    await until(lambda: not replica.client.info()["aof_rewrite_in_progress"])
    replica.client.replicaof("NO", "ONE")
    await spend(redis_server, 5)
    survivor = replica
    if then == "restarted":
        replica.restart(*ALWAYS)
    if then == "failed back":
        await follow(survivor := redis_server, replica)
        survivor.client.replicaof("NO", "ONE")
    await assert_refused(survivor, r"replica has taken over.* show \$0\.04")
    await SharedQuota(survivor.url).new_period(spent=0.24)
    assert await spend(survivor, 30) == 0.72


async def test_flushed_books_are_not_fresh_money(redis_server):
    await opened(redis_server, 1)
    await spend(redis_server, 2)
    redis_server.client.flushall()
    await assert_refused(redis_server, "no spending period.*--spent USD")


async def test_a_call_in_flight_puts_back_its_forgotten_hold(redis_server, monkeypatch):
    monkeypatch.setattr(link, "LEASE", 1)
    quota, release = await opened(redis_server, 1), asyncio.Event()
    model = priced(held_until(release), quota, max_tokens=10)
    task = ask(model)
    await until(lambda: model.requests)
    redis_server.client.flushall()
    await quota.new_period(spent=0.5)
    await eventually(quota, (0.5, 0.1, 0))
    release.set()
    await task
    assert await books(quota) == (0.54, 0, 0)


async def test_a_server_that_may_evict_the_books_is_refused(redis_server):
    redis_server.restart("--maxmemory", "8mb", "--maxmemory-policy", "allkeys-lru", *NO_CONFIG)
    await opened(redis_server, 1)
    await assert_refused(redis_server, "noeviction")
    assert (await ask(priced(SEVEN, SharedQuota(redis_server.url)))).answer == "7"


@pytest.mark.parametrize(("memory", "policy"), [("0", "allkeys-lru"), ("8mb", "volatile-lru")])
async def test_eviction_that_spares_the_books_is_allowed(redis_server, memory, policy):
    redis_server.restart("--maxmemory", memory, "--maxmemory-policy", policy)
    await opened(redis_server, 1)
    billed = await spend(redis_server, 10)
    for number in range(200):
        redis_server.client.set(f"cached:{number}", bytes(100_000), ex=1000)
    assert bool(redis_server.client.info()["evicted_keys"]) == (memory != "0")
    assert (billed, await spend(redis_server, 30)) == (0.4, 0.56)


async def test_a_server_that_hides_its_restarts_keeps_only_rate_limits(redis_server):
    redis_server.client.execute_command("ACL", "SETUSER", "default", "-@dangerous")
    await opened(redis_server, 1)
    await assert_refused(redis_server, "Allow this user the INFO command")
    assert (await ask(priced(SEVEN, SharedQuota(redis_server.url), rpm=10))).answer == "7"


async def test_unstamped_books_count_unless_the_server_is_younger(redis_server):
    now = 1000 * redis_server.client.time()[0]
    unstamped = {"period": now, "spent": 800_000_000, "held": 0, "lost": 0}
    redis_server.client.hset(MONEY, mapping=unstamped)
    assert await spend(redis_server, 30) == 0.16
    redis_server.client.delete(MONEY)
    redis_server.client.hset(MONEY, mapping=unstamped | {"period": now - 3_600_000})
    await assert_refused(redis_server, r"has restarted.* show \$0\.80")


@pytest.mark.parametrize("spent", [-1, float("nan"), float("inf"), "1"])
async def test_what_was_spent_must_be_dollars(redis_server, spent):
    quota = await opened(redis_server, 1)
    with pytest.raises(InputError, match="spent must be"):
        await quota.new_period(spent=spent)
    assert await books(quota) == (0, 0, 0)
