// The felt as a player uses it: which spots are open, and a roll's result before the chips are cleared.

import { isOff } from "../client/craps.js";
import { betTitle, priceList, spotOf } from "../felt/bets.js";
import { Felt } from "../felt/felt.js";
import { element } from "../felt/pieces.js";
import { byId } from "./dom.js";
import { makeNavigable } from "./keys.js";
import { slideChip } from "./motion.js";
import { isSeated } from "./turn.js";
import { callOf, decimals, money, priceNow, resultOf, signed } from "./words.js";

/** What a roll that has just landed did to a bet. */
function fateOf(bet, { event, settled, moved }) {
  const isThis = (each) => each.player === bet.player && each.kind === bet.kind;
  const decided = settled.find((each) => isThis(each) && spotOf(each) === spotOf(bet));
  if (decided) return { outcome: decided.outcome, net: decided.net };
  return bet.number === null && moved.some(isThis) ? { number: event.total } : {};
}

export class FeltView {
  #table;
  #betting;
  #felt;
  #marks = new Map();

  constructor(table, betting, { add, remove }) {
    [this.#table, this.#betting] = [table, betting];
    this.#felt = new Felt(byId("felt"), table.state.rules, { playable: true, decimals });
    const spots = [...this.#felt.spots.values()];
    for (const { bet, element: spot } of spots) {
      spot.addEventListener("click", () => add(bet));
      spot.addEventListener("keydown", ({ key }) => (key === "Delete" || key === "Backspace") && remove(bet));
      spot.addEventListener("contextmenu", (event) => {
        event.preventDefault();
        remove(bet);
      });
    }
    makeNavigable(
      spots.map((spot) => spot.element),
      this.#felt.spots.get("pass_line")?.element,
    );
  }

  pushChipTo(bet) {
    slideChip(byId("rack").querySelector(":checked + .chip"), this.#felt.spots.get(spotOf(bet)).chips, 220);
  }

  /** Wins go to the player's balance, and losses to the house. */
  sweep() {
    for (const won of document.querySelectorAll(".bet.own.won .chip")) slideChip(won, byId("balance"), 600);
    for (const lost of document.querySelectorAll(".bet.lost .chip")) slideChip(lost, this.#felt.head, 500);
  }

  draw(roll) {
    const table = this.#table;
    const phase = roll?.phase ?? "over";
    const met = phase === "over" ? table.state : roll.before;
    const now = phase === "flying" ? met : table.state;
    const shown = (bet) => ({
      ...bet,
      off: isOff(met, bet),
      ...(phase === "landed" ? fateOf(bet, roll) : {}),
      progress: phase === "over" && this.#betting.viewOf(bet)?.progress,
    });
    this.#felt.draw({
      point: now.point,
      dice: phase === "flying" ? null : now.throws.at(-1),
      call: phase === "flying" ? "Dice are out…" : this.#call(roll),
      bets: met.bets.map(shown),
      colours: Object.fromEntries(met.seats.map(({ player, seat }) => [player, seat - 1])),
      you: table.player,
      ...now.hand,
    });
    byId("felt").dataset.phase = phase;
    if (phase !== "flying") this.#markSpots();
  }

  #call(roll) {
    const { state, player } = this.#table;
    if (roll?.event.point_after !== state.point) {
      return state.point ? `The point is ${state.point}.` : "Coming out. Place your bets.";
    }
    const { net } = resultOf(roll.settled.filter((bet) => bet.player === player));
    return [
      callOf(roll.event, state.rules),
      net ? element("b", net > 0 ? "result up" : "result down", signed(net)) : "",
    ];
  }

  #markSpots() {
    const { state, player } = this.#table;
    const isBetting = Boolean(player) && isSeated(state, player);
    byId("felt").classList.toggle("betting", isBetting);
    for (const { bet, rule, element: spot } of this.#felt.spots.values()) {
      const [isOpen, stake] = [Boolean(this.#betting.rangeOf(bet)), this.#betting.stakeOn(bet)];
      const mark = [isOpen, stake, isBetting, state.point].join();
      if (this.#marks.get(spot) === mark) continue;
      this.#marks.set(spot, mark);
      spot.title = `${betTitle(bet)}. ${priceNow(state, bet) || `Pays ${priceList(rule).join("; ")}.`}`;
      spot.ariaLabel = spot.title + (stake ? ` You have ${money(stake)}.` : "");
      spot.ariaDisabled = String(!isOpen && (isBetting || spot.matches(".quiet")));
      spot.classList.toggle("held", stake > 0);
      spot.classList.toggle("invited", isOpen && rule.rule === "odds" && !stake);
    }
  }
}
