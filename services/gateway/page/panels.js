// The lists beside the felt: players, your bets, the last rolls, and each round with its proof.

import { isOff } from "../client/craps.js";
import { betTitle } from "../felt/bets.js";
import { chip, die, element } from "../felt/pieces.js";
import { button, byId, redraw } from "./dom.js";
import { money, nameOf, PROOFS, signed } from "./words.js";

const MAX_ROUNDS_SHOWN = 30;

const nothing = (text) => [element("li", "empty", text)];
export const staked = (bets, player) => bets.reduce((sum, bet) => sum + (bet.player === player ? bet.stake : 0), 0);

export function drawSeats(state, you, { leave, passDice }) {
  const seats = state.seats.map((seat) => ({ ...seat, stake: staked(state.bets, seat.player) }));
  const shooter = state.dice_source === "fair" ? state.shooter : null;
  const row = ({ seat, player, away, stake }) =>
    element(
      "li",
      away ? "away" : "",
      player === you ? chip(5, "") : chip(1, "", seat - 1),
      element("b", "", nameOf(state, player, you)),
      player === shooter && element("span", "badge shooter", "Shooter"),
      away && element("span", "badge", "Left"),
      element("span", "amount", stake ? money(stake) : ""),
    );
  redraw("seats", [seats, shooter], () => (seats.length ? seats.map(row) : nothing("Nobody is seated yet.")));
  const present = seats.filter((seat) => !seat.away);
  const [isSeated, mayPass] = [present.some((seat) => seat.player === you), shooter === you && present.length > 1];
  redraw("seat-actions", [isSeated, mayPass], () => [
    isSeated && mayPass && button("Pass the dice", passDice),
    isSeated && button("Leave seat", leave),
  ]);
}

export function drawBets(state, bets, { remove, call }) {
  const row = (bet) => {
    const [title, off] = [betTitle(bet), isOff(state, bet)];
    const turn = off ? "on" : "off";
    return element(
      "li",
      "",
      element("span", "name", title),
      element("span", "amount", money(bet.stake)),
      state.rules.bets[bet.kind].callable
        ? button(`Turn ${turn}`, () => call(bet, off), `Turn ${title} ${turn}`)
        : off && element("span", "badge", "Off"),
      bet.removable ? button("✕", () => remove(bet), `Take down ${title}`) : element("span", "stays"),
    );
  };
  redraw("bets", [bets, state.point], () => (bets.length ? bets.map(row) : nothing("None yet.")));
}

export function drawThrows({ throws }) {
  const item = ([a, b]) => Object.assign(element("li", a + b === 7 ? "seven" : "", a + b), { title: `${a} and ${b}` });
  redraw("throws", throws, () => (throws.length ? throws.toReversed().map(item) : nothing("None yet.")));
}

/** `results` are the player's rounds as the backend has them, and `proofs` are this browser's own. */
export function drawHistory(current, proofs, results, check) {
  const numbers = new Set(
    [...proofs, ...results].filter((each) => each.rolls.length ?? each.rolls).map((each) => each.round),
  );
  const rounds = [...numbers]
    .sort((a, b) => b - a)
    .slice(0, MAX_ROUNDS_SHOWN)
    .map((round) => ({
      round,
      proof: proofs.find((each) => each.round === round && (each.status !== "open" || round === current)),
      result: results.find((each) => each.round === round && each.ended_at),
    }));
  const opened = [...byId("history").querySelectorAll("[open]")].map((each) => Number(each.dataset.round));
  redraw("history", rounds, () =>
    rounds.length ? rounds.map((each) => roundRow(each, opened.includes(each.round), check)) : nothing("None yet."),
  );
}

function roundRow({ round, proof, result }, open, check) {
  const status = proof?.status ?? "unseen";
  const [verdict, meaning] = PROOFS[status];
  const rolls = proof?.rolls ?? [];
  const net = result && result.net + result.adjusted;
  const fact = (name, value) => value && element("p", "fact", name, element("code", "", value));
  const summary = element(
    "summary",
    "",
    element("span", "number", `#${round}`),
    element("span", "totals-rolled", rolls.map(({ dice }) => dice[0] + dice[1]).join(" ")),
    result && element("span", `amount ${net > 0 ? "up" : net < 0 ? "down" : ""}`, signed(net)),
    element("span", `badge ${status}`, verdict),
  );
  const details = element(
    "details",
    "",
    summary,
    element("p", "", proof?.problem ? `${meaning} ${proof.problem}.` : meaning),
    rolls.length > 0 &&
      element(
        "p",
        "rolled",
        rolls.map(({ dice }) => element("span", "", dice.map(die))),
      ),
    fact("Commitment", proof?.commitment),
    fact("Seed", proof?.server_seed),
    !proof && button("Check it now", () => check(round), `Check round ${round}`),
  );
  details.open = open;
  details.dataset.round = round;
  return element("li", "", details);
}
