"""The status page, in headless Chromium."""

import json

import pytest
from chronicle import BRISK, await_rows
from cluster import eventually
from web import AWKWARD, chromium, emulate, get, quoted, run_all, with_http

pytestmark = pytest.mark.xdist_group("chromium")


class Page:
    def __init__(self, browser):
        self.browser = browser

    def open(self, node, login=""):
        self.browser.get(f"http://{login}{node.http_address}/")
        self.shows("#identity", node.address)

    def each(self, selector, expression="e.textContent"):
        script = f"return [...document.querySelectorAll(arguments[0])].map((e) => {expression})"
        return self.browser.execute_script(script, selector)

    def shows(self, selector, text):
        eventually(lambda: text in "".join(self.each(selector, "e.innerText")), repr(text))

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def middle(self, selector, edge="(b.left + b.right) / 2"):
        (x,) = self.each(selector, f"((b) => {edge})(e.getBoundingClientRect())")
        return x


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def page(browser):
    """Fails the test on an error in a script, or a breach of the page's security policy."""
    emulate(browser, 1200)
    yield Page(browser)
    browser.get("about:blank")
    assert [entry for entry in browser.get_log("browser") if entry["source"] != "network"] == []


@pytest.fixture
def node(make_cluster):
    return with_http(make_cluster(1, BRISK)).nodes[0]


def test_an_empty_node_that_goes_away_and_returns(node, page):
    page.open(node)
    page.shows("#domains", "No collections yet")
    page.shows("#compaction", "Nothing")
    with node.connect() as client:

        def reads_show():
            client.sql("SELECT ts()")
            return page.each("[data-rate=Reads] strong")[0] not in "–0"

        eventually(reads_show)
    node.stop()
    page.shows("#notices", "does not answer")
    page.shows("main.stale", "No collections yet")
    node.start()
    page.shows("#identity", "leader")
    assert page.each(".stale") == []
    assert not any(rate.startswith("-") for rate in page.each(".rate strong"))


def test_frontiers_and_holds_are_drawn_in_order_and_to_the_digit(node, page):
    base = 2**62 + 1
    with node.connect() as client:
        client.sql(
            "CREATE TIME DOMAIN big (TYPE COUNTER, MAX JUMP NONE)",
            "SET timeline = big",
            f"SELECT finalize({base + 90})",
            f"CREATE COLLECTION orders (TIME DOMAIN big, SINCE {base}, UPPER {base + 1})",
            f"CREATE HOLD nightly ON (orders) AT {base}",
            f"CREATE HOLD later ON (orders) AT {base + 50} NOWAIT",
            f"ADVANCE COLLECTION orders THROUGH {base + 83}",
        )
    page.open(node)
    assert page.each("#compaction td")[::3] == ["hold nightly", "83 ticks"]
    assert page.each(".collection .lag") == ["7 ticks behind"]
    since, upper = (page.middle(".collection .span", edge) for edge in ("b.left", "b.right"))
    assert page.middle(".collection .blocking") == pytest.approx(since, abs=1)
    later = page.middle(".collection .hold:not(.blocking)")
    assert since + 10 < later < upper - 10 < page.middle(".collection .oracle") - 20
    page.find("button.row").click()
    assert page.each("dd")[:3] == [str(base), str(base + 84), "hold nightly"]


def test_names_stay_text_and_fit_a_narrow_window(node, page):
    name = AWKWARD + "w" * 180
    with node.connect() as client:
        client.call("hello", {"application": AWKWARD})
        client.sql(
            f"CREATE TIME DOMAIN {quoted(name)} (TYPE COUNTER)",
            f"CREATE COLLECTION {quoted(name)} (TIME DOMAIN {quoted(name)}, UPPER AUTO)",
            f"CREATE HOLD {quoted(name)} ON ({quoted(name)})",
            *[f"SELECT next_ts() FOR {quoted(name)}"] * 2,
            f"FINISH WRITE 1::{quoted(name)}",
        )
    page.open(node)
    page.shows("#writes", "orphaned")
    page.find("button.row").click()
    assert page.each(".collection .name") == [name]
    assert page.each("#compaction td")[0] == f"hold {name}"
    page.shows("#lag .causes", "hold <img src=x")
    assert page.each("#lag .name") == [name]
    assert page.each("main img") == []
    backgrounds = set()
    for width, scheme in (360, "dark"), (1200, "light"):
        emulate(page.browser, width, scheme)
        assert page.each("html", "e.scrollWidth") == [width]
        backgrounds.update(page.each("body", "getComputedStyle(e).backgroundColor"))
    assert len(backgrounds) == 2


def test_lag_is_plotted_over_time_with_what_caused_it(node, page):
    def stage(client, where, *statements):
        client.sql(*statements)
        return await_rows(client, "frontiers", f"collection = 'orders' AND {where}", 2)

    with node.connect() as client:
        client.sql(
            "CREATE TIME DOMAIN steps (TYPE COUNTER)",
            "SET timeline = steps",
            "CREATE COLLECTION calm (TIME DOMAIN steps)",
            "CREATE COLLECTION orders (TIME DOMAIN steps, UPPER 1)",
            f"CREATE HOLD {quoted(AWKWARD)} ON (orders) AT 0",
            "CREATE HOLD later ON (orders) AT 60 NOWAIT",
        )
        stage(client, "lag = 80", "SELECT finalize(80)", "ADVANCE COLLECTION orders THROUGH 80")
        stage(client, "lag = 20", f"DROP HOLD {quoted(AWKWARD)}")
    page.open(node)
    page.shows("#lag .causes", "hold later: up to")
    assert page.each("#lag .name") == ["orders"]
    assert page.each("#lag .heights span") == ["80 ticks", "0"]
    causes = dict(zip(page.each(".causes strong"), page.each(".causes rect", "e.classList[0]")))
    first, second = (f".areas .{causes[f'hold {name}']}" for name in (AWKWARD, "later"))
    assert page.middle(first, "b.right") == pytest.approx(page.middle(second, "b.left"), abs=3)
    assert page.middle(first, "b.height") == pytest.approx(page.middle(".areas", "b.height"), abs=4)
    assert page.each(second, "e.points[e.points.length - 2].y") == [75]
    assert page.each("main img") == []

    page.find("[data-plot=calm]").click()
    page.find("[data-span='7 d']").click()
    page.shows("#lag .causes", "retention, 0 behind upper - 1")
    assert page.each("#lag .name, [aria-pressed=true]") == ["calm", "7 d"]

    def plot(query):
        return json.loads(get(node, f"/lag.json?span=1h&{query}").text)["points"]

    points = plot("collection=orders")
    assert [point["at_ms"] for point in points] == sorted({point["at_ms"] for point in points})
    assert [(p["lag"], p["name"]) for p in plot("collection=orders&points=1")] == [("80", AWKWARD)]
    assert [point["lag"] for point in plot("collection=orders&points=4")][3:] == ["20"]
    assert plot("collection=a'b") == []
    for query in "", "=a&span=soon", "=%FF&span=1h", "=a%00&span=1h", "=a&span=1h&points=0":
        assert get(node, f"/lag.json?collection{query}").status == 400


def test_hundreds_of_collections(node, page):
    with node.connect() as client:
        client.sql("CREATE COLLECTION stalled (SINCE now() - '2h', UPPER now() - '1h')")
        client.sql("CREATE COLLECTION late (SINCE now() - '2h', UPPER now() - '50min')")
        run_all(client, [f"CREATE COLLECTION c{i} (UPPER AUTO)" for i in range(248)])
        page.open(node)
        names = page.each(".collection .name")
        assert names == ["stalled", "late"] + [f"c{i}" for i in range(18)]
        page.shows("#compaction", "upper behind the oracle")
        page.find(".more").click()
        assert len(page.each(".collection")) == 250
        page.find("#filter").send_keys("C247")
        assert page.each(".collection .name") == ["c247"]
        run_all(client, [f"CREATE COLLECTION d{i}" for i in range(100)])
        page.shows("#domains", "has the 300 that are furthest behind")


def test_a_follower_says_who_leads(make_cluster, page):
    cluster = with_http(make_cluster())
    follower, other = cluster.followers()
    leader = cluster.leader()
    page.open(follower)
    page.shows("#notices", f"The leader is {leader.address}")
    assert sorted(page.each(".members .name")) == cluster.addresses
    assert not page.find("#catalog").is_displayed()
    other.kill()
    page.open(leader)
    page.shows(".members .bad", "unreachable")
    page.open(follower)
    leader.kill()
    page.shows("#notices", "knows of no leader")


def test_it_works_behind_a_password(make_cluster, page):
    node = with_http(make_cluster(1, ("--admin-password", "secret"))).nodes[0]
    page.open(node, "admin:secret@")
    page.shows("#domains", "mz_epoch_ms")
