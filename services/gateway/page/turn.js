// What the player can do next: the main button, a word of advice, and the clock.

import { isOff } from "../client/craps.js";
import { clockText, money, nameOf } from "./words.js";

const URGENT_MS = 15_000;

export const isSeated = ({ rules, seats }, you) =>
  !rules.shared || seats.some((seat) => seat.player === you && !seat.away);

/** `action` is "join", "roll", "tap", "play" or "start again"; without one the button waits. */
export function turnOf(table, betting, { canPlay, startAgain }) {
  const { state, player: you } = table;
  const { rules, point } = state;
  const own = betting.own;
  const shooter = nameOf(state, state.shooter, you);
  if (!you)
    return { label: canPlay ? "Play here" : "Watching", action: canPlay && "play", advice: "You are watching." };
  if (state.status !== "open") return { label: "Roll", advice: "" };
  if (!own.length && table.balance !== null && table.balance < state.min_bet) {
    const advice = `You need at least ${money(state.min_bet)} to bet.`;
    if (startAgain) return { label: "New chips", action: "start again", advice };
    if (point === null || state.shooter !== you) return { label: "Roll", advice };
  }
  if (!isSeated(state, you))
    return { label: "Take a seat", action: "join", advice: "Take a seat to bet at this table." };
  if (state.bets_closed) return { label: "No more bets", advice: "The dealer is about to throw." };
  if (state.dice_source === "dealer") return { label: "Dealer rolls", advice: "Place your bets." };
  if (rules.shared && state.shooter !== you) return { label: `${shooter} rolls`, advice: "Place your bets." };

  const isLine = ({ kind }) => rules.bets[kind].rule === "line" && !rules.bets[kind].travels;
  const isWorking = (bet) => rules.bets[bet.kind].rule !== "odds" && !isOff(state, bet);
  if (point === null && !own.some(rules.shared ? isLine : isWorking)) {
    const cost = betting.repeatable.reduce((sum, wager) => sum + wager.amount, 0);
    if (cost && !rules.shared)
      return { label: `Bet ${money(cost)} and roll`, action: "tap", advice: "Same again, or place new bets." };
    const advice = rules.shared
      ? "You have the dice. Bet on the Pass line to shoot."
      : "Pick a chip, and put it on the Pass line.";
    return { label: "Roll", advice };
  }
  const opens = Date.parse(state.deadline) + 1000 * (rules.betting_seconds - rules.idle_seconds);
  if (rules.betting_seconds && opens > table.now()) {
    return { label: `Roll in ${clockText(opens - table.now())}`, advice: "The others have time to bet." };
  }
  const advice = point === null ? "Roll when you are ready." : `Add bets, or roll for the ${point}.`;
  return { label: "Roll", action: "roll", advice };
}

/** A solo table's clock is long, and its end costs the stakes, so it turns urgent sooner. */
export function clockOf({ deadline, status, rules }, now) {
  if (!deadline || status !== "open") return { text: "", urgent: false };
  const left = Date.parse(deadline) - now;
  if (rules.idle === "forfeit")
    return { text: `Roll within ${clockText(left)}, or lose your bets`, urgent: left < 4 * URGENT_MS };
  return { text: `The house rolls in ${clockText(left)}`, urgent: left < URGENT_MS };
}
