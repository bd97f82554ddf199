"""The dashboard in headless Chromium, against a real server."""

import re
import shutil
from contextlib import closing
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from priora import clock
from priora.config.settings import load_settings
from priora.data.catalogue import Item
from priora.data.interactions import Interaction
from priora.store import catalogue, keys, leases
from priora.store.interactions import log
from priora.store.models import runs
from priora_cli.demo import job_board
from priora_migrations import open_store
from priora_trainer.jobs import training_run
from tests import browser as browsers
from tests.processes import Deployment

MARKUP = "<img src=x onerror=alert(1)>"
ODD_ID = "a/b?c=d&e#f 100% <b>"
SEEKER = "seeker-3"
PATIENCE = 120_000  # milliseconds; it measures nothing
PAGES = {
    "overview": "Overview",
    "models": "Models",
    "models?model=ratings": "Models",
    "users": "Users",
    f"users?model=ratings&user_id={SEEKER}": f"User {SEEKER}",
    "items": "Items",
    f"items?{urlencode({'item_id': ODD_ID})}": MARKUP,
    "session?item_id=job-1": "Session",
}

expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def browser():
    if not browsers.find_chromium():
        pytest.skip(f"needs Chromium: put it on PATH or set {browsers.SETTING}")
    with browsers.chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def trained_home(browser, tmp_path_factory):
    """The demo's job board: two versions of `default`, one of `ratings`, and markup wherever text goes."""
    settings = load_settings(home=tmp_path_factory.mktemp("trained"), database_url=None)
    board = job_board.generate(clock.now())
    with closing(open_store(settings)) as store:
        odd = {"item_id": ODD_ID, "title": MARKUP, "tags": [MARKUP]}
        catalogue.put(store, Item, [*board.jobs, odd])
        log.append(store, [[*board.interactions, Interaction(MARKUP, ODD_ID, MARKUP, 5, clock.now())]])
        for name, algorithm, ranker in [
            ("default", "bpr", "off"),
            ("default", "bpr", "on"),
            ("ratings", "bpmf", "off"),
        ]:
            training_run.run(
                settings,
                store,
                training_run.Request(name, algorithm, {"factors": 16, "epochs": 30}, ranker=ranker),
            )
    return settings.home


@pytest.fixture(scope="module")
def api(trained_home, tmp_path_factory):
    """Shared by the tests that change nothing."""
    with Deployment(shutil.copytree(trained_home, tmp_path_factory.mktemp("shared") / "home")) as deployment:
        yield deployment.serve()


@pytest.fixture
def trained(trained_home, deployment):
    shutil.copytree(trained_home, deployment.home, dirs_exist_ok=True)
    return deployment


@pytest.fixture
def visit(browser):
    """Opens a page. An error, a dialog or an outside request fails the test, but for the given refusals."""
    contexts, faults = [], []

    def open_page(api, address="", refusals=(), **options):
        def logged(message):
            expected = message.text.startswith("Failed to load") and any(s in message.text for s in refusals)
            if message.type in ("error", "warning") and not expected:
                faults.append(message.text)

        home = str(api.base_url.join("/"))
        contexts.append(browser.new_context(base_url=home, **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE)
        page.on("console", logged)
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(home) or faults.append(request.url))
        page.goto(f"/#/{address}")
        return page

    yield open_page
    found = list(faults)
    for context in contexts:
        context.close()
    assert not found


def card(page, title):
    return page.get_by_role("region", name=title, exact=True)


def listed(page, title="Recommendations"):
    return card(page, title).locator(".what .name")


def titles(response):
    return [item["title"] for item in response.raise_for_status().json()["items"]]


def plotted(page, label):
    """The data that Chart.js was given, by series."""
    canvas = page.get_by_role("img", name=label).first
    return canvas.evaluate(
        "c => Object.fromEntries(Chart.getChart(c).data.datasets.map(d => [d.label, d.data]))"
    )


def test_the_page_needs_nothing_but_its_own_files(api):
    for path in ("/", "/static/dashboard/index.html"):
        policy = api.get(path).headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy
        assert {source for rule in policy.split(";") for source in rule.split()[1:]} == {
            "'none'",
            "'self'",
            "'script'",
        }


def test_the_overview_shows_the_counts_and_each_live_model(api, visit):
    page, overview = visit(api), api.get("/v1/overview").json()

    expect(page.locator(".counts")).to_contain_text(f"{overview['interactions']:,}")
    assert sum(map(sum, plotted(page, "Interactions in each day").values())) == overview["interactions"]
    expect(page.get_by_text("so nothing will be retrained")).to_be_visible()
    for model in api.get("/v1/models").json()["models"]:
        evaluation = model["versions"][0]["metrics"]["evaluation"]
        figures = [f"{evaluation[who][evaluation['headline']]['value']:.3f}" for who in ("model", "baseline")]
        expect(card(page, model["model"]).locator(".number")).to_have_text(figures)

    page.get_by_role("link", name="24 hours").click()
    assert len(plotted(page, "Interactions in each hour")["view"]) == 24


def test_the_models_page_plots_what_each_version_stored(api, visit):
    default, ratings = (model["versions"] for model in api.get("/v1/models").json()["models"])
    metrics = default[1]["metrics"]
    page = visit(api, "models")

    page.get_by_role("link", name="v1").first.click()
    expect(page.get_by_text(default[1]["reasons"][0])).to_be_visible()
    qualities = [version["metrics"]["evaluation"]["model"]["ndcg"]["value"] for version in default[::-1]]
    assert plotted(page, "Quality over time")["Model"] == qualities
    curve = [{"x": point["epoch"], "y": point["ndcg"]} for point in metrics["curve"] if "ndcg" in point]
    assert plotted(page, "Learning curve")["NDCG@10"] == curve
    observed = [part["observed"] for part in metrics["evaluation"]["reliability"]]
    assert [point["y"] for point in plotted(page, "Calibration")["Model"]] == observed

    page.get_by_role("combobox", name="Model").select_option("ratings")
    assert plotted(page, "MCMC trace")["Kept"][-1]["y"] == ratings[0]["metrics"]["curve"][-1]["noise"]


def test_a_user_is_found_and_explained_by_keyboard_alone(api, visit):
    who = {"model": "ratings", "user_id": SEEKER}
    page = visit(api, "users?model=ratings")
    page.get_by_role("combobox", name="Find a user").focus()
    page.keyboard.type(SEEKER)
    page.keyboard.press("Enter")

    items = api.get("/v1/recommendations", params=who).json()["items"]
    expect(listed(page)).to_have_text([item["title"] for item in items])
    stored = api.get("/v1/interactions", params={"user_id": SEEKER, "limit": 50}).json()["interactions"]
    named = [api.get("/v1/items", params={"item_id": row["item_id"]}).json()["title"] for row in stored]
    expect(listed(page, "History")).to_have_text(named)
    bars = plotted(page, "90% interval")
    assert (bars["Score"], bars["Interval"]) == (
        [items[0]["score"]],
        [[items[0]["lower"], items[0]["upper"]]],
    )

    second = card(page, "Recommendations").locator("details").nth(1)
    second.locator("summary").press("Enter")
    history = api.get("/v1/explanation", params={**who, "item_id": items[1]["item_id"]}).json()["history"]
    expect(second.locator("li .name")).to_have_text([past["title"] for past in history if past["effect"] > 0])


def test_two_items_are_compared_and_a_missing_one_is_accounted_for(api, visit):
    seen = api.get("/v1/interactions", params={"user_id": SEEKER}).json()["interactions"][0]["item_id"]
    page = visit(api, f"users?user_id={SEEKER}&item_a=job-1")
    page.get_by_role("combobox", name="second item").fill(seen)
    page.keyboard.press("Enter")

    comparison = card(page, "Compare two items")
    expect(comparison).to_contain_text("Not listed: the user has already seen it")
    chance = api.get("/v1/preference", params={"user_id": SEEKER, "item_a": "job-1", "item_b": seen}).json()
    assert comparison.get_by_role("meter").evaluate("meter => meter.value") == pytest.approx(
        chance["probability"]
    )


def test_an_item_is_found_by_its_title_with_its_neighbours_and_audience(api, visit):
    which = {
        "item_id": api.get("/v1/search", params={"query": "senior nurse"}).json()["matches"][1]["item_id"]
    }
    page = visit(api, "items")
    page.get_by_role("combobox", name="Find an item").fill("senior nurse")
    expect(page.get_by_role("listbox").get_by_role("option").nth(1)).to_contain_text(which["item_id"])
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")

    expect(listed(page, "Similar items")).to_have_text(titles(api.get("/v1/similar-items", params=which)))
    audience = [user["user_id"] for user in api.get("/v1/audience", params=which).json()["users"]]
    expect(listed(page, "Audience")).to_have_text(audience)
    listed(page, "Audience").first.click()
    expect(page.get_by_role("heading", level=1)).to_have_text(f"User {audience[0]}")


@pytest.mark.parametrize("model", ["default", "ratings"])
def test_a_click_changes_the_list_of_a_session_and_stores_nothing(api, visit, model):
    stored = api.get("/v1/overview").json()["interactions"]
    popular = api.get("/v1/recommendations", params={"model": model})
    page = visit(api, f"session?model={model}")
    expect(listed(page)).to_have_text(titles(popular))

    listed(page).first.click()
    clicked = popular.json()["items"][0]["item_id"]
    session = {"model": model, "history": [{"item_id": clicked, "event": "view", "rating": 5}]}
    after = api.post("/v1/recommendations", json=session)
    assert after.json()["source"] == "fold-in"
    expect(listed(page)).to_have_text(titles(after))
    expect(listed(page, "This visit")).to_have_text(titles(popular)[:1])

    page.go_back()
    expect(listed(page)).to_have_text(titles(popular))
    assert api.get("/v1/overview").json()["interactions"] == stored


def test_markup_in_titles_tags_events_and_ids_stays_text(api, visit):
    page = visit(api, "users")
    page.get_by_role("combobox", name="Find a user").fill("<img")
    page.get_by_role("option", name=MARKUP).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(f"User {MARKUP}")
    expect(card(page, "History").get_by_text(MARKUP)).to_have_count(2)

    listed(page, "History").click()
    expect(page.locator(".tags")).to_contain_text(f"{ODD_ID}{MARKUP}")
    page.get_by_role("link", name="Try in a session").click()
    expect(listed(page, "This visit")).to_have_text([MARKUP])
    expect(page.locator("main img, main b")).to_have_count(0)


def test_every_page_fits_a_phone_in_the_dark(api, visit):
    page = visit(api, viewport={"width": 360, "height": 740}, color_scheme="dark")
    for address, heading in PAGES.items():
        page.goto(f"/#/{address}")
        expect(page.get_by_role("heading", level=1)).to_have_text(heading)
        expect(page.locator("[aria-busy=true], [role=alert]")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, address

    expect(page.locator("body")).to_have_css("background-color", re.compile(r"rgb\(\d\d,"))
    page.get_by_role("button", name="Switch to light").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", re.compile(r"rgb\(2\d\d,"))


def test_loading_failure_and_absence_each_have_their_state(api, visit):
    page = visit(api, "items?item_id=nothing", refusals=["404", "ERR_FAILED"])
    expect(page.get_by_text("There is no such item")).to_be_visible()
    page.goto("/#/users?user_id=nobody")
    expect(page.get_by_text("Nothing is stored about this user")).to_be_visible()
    expect(card(page, "Recommendations")).to_contain_text("What is popular")

    held = []
    page.route("**/v1/search*", lambda route: held.append(route), times=1)
    with page.expect_request("**/v1/search*"):
        page.goto("/#/items")
    expect(page.get_by_role("status", name="Loading")).to_be_visible()
    held[0].abort()
    expect(page.get_by_role("alert")).to_contain_text("Priora cannot be reached")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator(".tiles li")).to_have_count(24)


def test_a_rollback_needs_a_right_key_with_the_admin_scope(trained, visit):
    read, admin = (keys.create(trained.open_store(), scope, scope) for scope in ("read", "admin"))
    api = trained.serve()
    page = visit(api, "models", refusals=["401", "403"])

    def enter(key):
        page.get_by_label("Key", exact=True).fill(key)
        page.keyboard.press("Enter")

    def press(button, answer="Confirm"):
        page.get_by_role("button", name=button).click()
        page.get_by_role("dialog").get_by_role("button", name=answer).click()

    def answering():
        return api.get("/v1/recommendations", headers={"X-API-Key": read}).json()["model_version"]

    enter("wrong")
    expect(page.get_by_role("alert")).to_contain_text("unknown or revoked")
    enter(read)
    press("Roll back: version 1")
    expect(page.get_by_role("alert")).to_contain_text("needs the admin scope")
    assert answering() == 2

    page.get_by_role("link", name="Use another key").click()
    enter(admin)
    press("Roll back: version 1", answer="Cancel")
    assert answering() == 2
    press("Roll back: version 1")
    expect(page.get_by_text("Rolled back to version 1")).to_be_visible()
    assert answering() == 1

    page.get_by_role("button", name="Release").click()
    expect(page.get_by_text("Rolled back to version 1")).to_be_hidden()
    press("Promote: version 2")
    expect(page.get_by_role("button", name="Roll back: version 1")).to_be_visible()
    assert answering() == 2
    assert admin not in page.url + page.content()


def test_an_empty_deployment_leads_step_by_step_to_a_live_model(deployment, visit):
    deployment.configure('[models.default]\nalgorithm = "popularity"')
    api = deployment.serve()
    page = visit(api)
    step = page.locator("[aria-current=step]")
    expect(step).to_contain_text("priora import")
    for name, words in [
        ("Users", "no users yet"),
        ("Items", "no items yet"),
        ("Session", "nothing to recommend"),
    ]:
        page.get_by_role("link", name=name).click()
        expect(page.get_by_text(words)).to_be_visible()

    api.post("/v1/interactions", json=[{"user_id": f"u{n}", "item_id": f"i{n % 3}"} for n in range(9)])
    page.get_by_role("link", name="Overview").first.click()
    expect(step).to_contain_text("priora train")

    page.get_by_role("link", name="Models").click()
    page.get_by_role("button", name="Train now").click()
    expect(page.get_by_text("queued, but no scheduler is running")).to_be_visible()

    # A real run would be over between two looks, so this one is held at a known point.
    store = deployment.open_store()
    with leases.hold(store, leases.TRAINER) as lease:
        runs.report_progress(store, runs.start(store, lease, "default", 1), "fitting", 0.4)
        expect(page.get_by_role("status").filter(has_text="Fitting")).to_contain_text("40%")
        runs.fail(store, runs.get(store, 1), "the disk is full")
    expect(card(page, "Training runs")).to_contain_text("The disk is full")

    page.get_by_role("button", name="Train now").click()
    expect(card(page, "Training runs")).to_contain_text("Queued")
    deployment.start("schedule")
    expect(card(page, "Versions")).to_contain_text("Live")
    expect(card(page, "Training runs")).to_contain_text("Published")
