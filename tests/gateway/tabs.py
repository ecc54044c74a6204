"""The table page as a player uses it."""

import json

from playwright.sync_api import expect

from tests.support.browser import TIMEOUT_MS

expect.set_options(timeout=TIMEOUT_MS / 2)
_CHEAP = {"reduced_motion": "reduce", "device_scale_factor": 0.5}  # There is no GPU to paint with.


class Tab:
    def __init__(self, page):
        self.page = page

    def _when_idle(self):
        self.page.wait_for_selector("#felt[aria-busy=false]")

    def bet(self, *spots):
        for spot in spots:
            self._when_idle()
            self.page.click(f'[data-spot="{spot}"] .print', force=True)
        self._when_idle()

    def pick(self, chip):
        self.page.get_by_label(f"{chip} chip", exact=True).check()

    def press(self, name):
        """Playwright waits for the button to be enabled."""
        self.page.get_by_role("button", name=name, exact=True).click()

    def roll(self):
        self.press("Roll")
        self._when_idle()

    def key(self, key):
        self._when_idle()
        self.page.keyboard.press(key)
        self._when_idle()

    def shows(self, **texts):
        """By the element's id, and the stickman's `call`."""
        for name, text in texts.items():
            expect(self.page.locator(".call" if name == "call" else f"#{name}")).to_contain_text(text)

    def has(self, stakes):
        """Exactly these chips are on the felt."""
        expect(self.page.locator(".spot:has(.bet)")).to_have_count(len(stakes))
        for spot, stake in stakes.items():
            expect(self.page.locator(f'[data-spot="{spot}"] .chip')).to_have_text(str(stake))


class Tabs:
    """At the end, no page may have failed, opened a dialog, or asked for anything from elsewhere."""

    def __init__(self, browser):
        self._browser, self._contexts, self._faults = browser, [], []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for context in self._contexts:
            context.close()
        assert self._faults == []

    def open(self, url, visitor, table=None, also_from=None, **options):
        context = self._browser.context(**{**_CHEAP, **options})
        self._contexts.append(context)
        token = visitor and visitor.token
        if token:
            context.add_init_script(f"sessionStorage.setItem('craps.token', {json.dumps(token)})")
        page, note = context.new_page(), self._faults.append

        def requested(request):
            if not request.url.startswith((url, also_from or url)) or (token and token in request.url):
                note(request.url)

        def logged(message):
            if message.type == "error" and not message.text.startswith("Failed to load resource"):
                note(message.text)

        page.on("request", requested)
        page.on("console", logged)
        page.on("pageerror", lambda error: note(str(error)))
        page.on("dialog", lambda dialog: (note(dialog.message), dialog.dismiss()))
        page.goto(f"{url}/#/table/{table}" if table else url)
        return Tab(page)
