// The list of tables.

import { Felt } from "../felt/felt.js";
import { die, element } from "../felt/pieces.js";
import { byId, showScreen } from "./dom.js";
import { aboutRules, money, titleOf } from "./words.js";

const PAGE = 12;
const PREVIEW_WIDTH = 900; // As in page.css.

const fitPreviews = new ResizeObserver((entries) => {
  for (const { target, contentRect } of entries) target.style.setProperty("--scale", contentRect.width / PREVIEW_WIDTH);
});

function link(classes, text, href, label) {
  return Object.assign(element("a", classes, text), { href, ariaLabel: label });
}

function card(table, { spectators, signedIn, decimals }) {
  const { rules, labels, layout, seats, status } = table;
  const title = titleOf(table);
  const small = element("div", "");
  const preview = element("div", "preview", small);
  preview.ariaHidden = "true";
  const colours = Object.fromEntries(seats.map(({ player, seat }) => [player, seat - 1]));
  new Felt(small, rules, { decimals }).draw({ point: layout?.point, bets: layout?.bets, colours });
  fitPreviews.observe(preview);
  const company = rules.shared ? `${seats.length} of ${rules.seats} seats taken` : "Just you";
  const tags = [`Bets ${money(table.min_bet)} to ${money(table.max_bet)}`, company, status !== "open" && status];
  const more = Object.entries(labels).filter(([name]) => name !== "name");
  const actions = [
    signedIn && link("gold", "Play", `#/table/${table.table}`, `Play at ${title}`),
    (!signedIn || (spectators && rules.shared)) && link("plain", "Watch", `#/watch/${table.table}`, `Watch ${title}`),
  ].filter(Boolean);
  preview.addEventListener("click", () => actions[0].click());
  return element(
    "li",
    "card",
    preview,
    element("h2", "", title),
    element("p", "about", aboutRules(table)),
    element(
      "p",
      "tags",
      [...tags, ...more.map((pair) => pair.join(": "))].map((tag) => tag && element("bdi", "", tag)),
    ),
    element("p", "actions", actions),
  );
}

/** The lobby does not wait for the balance, which may be in a wallet that is slow. */
async function welcome(line, gateway, { name }, { guests }) {
  if (name) line.append(element("bdi", "", name));
  const bankroll = await gateway.bankroll().catch(() => null);
  if (!bankroll) return;
  line.append(
    element("b", "", money(bankroll.balance + (bankroll.owed ?? 0)), guests ? " in play money" : " to play with"),
  );
}

export async function showLobby(gateway, config, signal) {
  const read = (after) => gateway.tables({ after, limit: PAGE });
  let [page, me] = await Promise.all([read(), config.signedIn && gateway.me()]);
  if (signal.aborted) return;
  showScreen("lobby");
  document.title = "Craps";
  signal.addEventListener("abort", () => fitPreviews.disconnect());
  byId("logo").append(die(5), die(2));
  if (me) welcome(byId("welcome"), gateway, me, config);
  const [list, more] = [byId("tables"), byId("more")];
  const add = () => {
    const tables = page.tables.filter((table) => table.status !== "closed");
    list.append(...tables.sort((a, b) => a.rules.shared - b.rules.shared).map((table) => card(table, config)));
    more.hidden = page.next === null;
    if (more.hidden && !list.childElementCount) list.append(element("li", "empty", "No table is open yet."));
  };
  more.addEventListener("click", async () => {
    more.disabled = true;
    page = await read(page.next).finally(() => (more.disabled = false));
    add();
  });
  add();
}
