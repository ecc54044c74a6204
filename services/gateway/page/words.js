// Everything that the page says: amounts, the stickman's calls, and why something cannot be done.

import { betTitle, priceOf } from "../felt/bets.js";

const MOST_BETS_TOLD = 3;

export let decimals = 0;
export const setDecimals = (places) => (decimals = places);

export function money(amount) {
  const places = amount % 10 ** decimals ? decimals : 0;
  return (amount / 10 ** decimals).toLocaleString("en", {
    minimumFractionDigits: places,
    maximumFractionDigits: places,
  });
}

export const signed = (amount) => (amount > 0 ? "+" : amount < 0 ? "−" : "") + money(Math.abs(amount));
export const titleOf = ({ labels, table }) => labels.name || table;
const listed = (items) => new Intl.ListFormat("en-GB", { type: "disjunction" }).format(items.map(String));

export function clockText(milliseconds) {
  const seconds = Math.max(0, Math.ceil(milliseconds / 1000));
  return `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
}

export function nameOf({ seats }, player, you) {
  const seat = seats.find((each) => each.player === player);
  return player === you ? "You" : seat ? `Seat ${seat.seat}` : "A player";
}

const RULEBOOKS = new Map([
  ["vault", "A table of your own. Line, come, field and place bets, at your own pace."],
  ["american", "The full American layout: 3-4-5 odds, hardways, the horn and bonus bets."],
  ["italian", "An Italian casino's floor, with buy, lay and hop bets."],
  ["crapless", "Every total but 7 is a point, so the come-out cannot lose."],
]);

export const aboutRules = ({ rulebook, dice_source }) =>
  (RULEBOOKS.get(rulebook) ?? `House rules: ${rulebook}.`) + (dice_source === "dealer" ? " A dealer throws." : "");

export function howToPlay({ rules }) {
  const others = (totals) => totals.filter((total) => !rules.points.includes(total));
  const craps = others([2, 3, 12]);
  const seconds = rules.idle_seconds;
  const wait = seconds > 60 && seconds % 60 === 0 ? `${seconds / 60} minutes` : `${seconds} seconds`;
  return [
    `Pick a chip, put it on the Pass line, and roll. On this first roll, the come-out, ${listed(others([7, 11]))} wins` +
      `${craps.length ? `, and ${listed(craps)} loses` : ""}. Any other total becomes the point, and the puck marks it.`,
    "Then roll until the point comes again, which wins, or a 7, which loses. Odds behind your line bet pay the true " +
      "price, with no edge for the house. A bet on a number wins whenever that number comes before a 7.",
    rules.idle === "forfeit"
      ? `Keep rolling: bets that wait ${wait} for a roll are forfeited.`
      : `One player shoots for the whole table, until a seven-out. If they wait ${wait}, the house rolls.`,
  ];
}

/** "Pays 7 to 6.", or "" for a bet with several prices. Line bets and their odds go by the point. */
export function priceNow({ rules, point }, bet) {
  const rule = rules.bets[bet.kind];
  const onPoint = rule.rule === "odds" || (rule.rule === "line" && !rule.travels);
  const price = priceOf(rule, { ...bet, number: bet.number ?? (onPoint ? point : null) });
  return price && `Pays ${price}.`;
}

const TOTALS = ",,Two,Three,Four,Five,Six,Seven,Eight,Nine,Ten,Yo eleven,Twelve".split(",");

/** What the stickman says of a roll. */
export function callOf({ dice, total, point_before: before, point_after: after }, rules) {
  const hard = dice[0] === dice[1] && total > 2 && total < 12 ? ", the hard way" : "";
  const named = TOTALS[total] + hard;
  if (before === null && after !== null) return `${named}. The point is ${after}.`;
  if (before === null && rules.points.includes(total)) return `${named}.`;
  if (before === null) return total === 7 || total === 11 ? `${named}, front line winner!` : `${named}, craps.`;
  if (total === 7) return "Seven out, line away.";
  return total === before ? `${named}. Winner!` : after ? `${named}. The point is still ${after}.` : `${named}.`;
}

/** What a roll did to one player's bets. */
export function resultOf(settled) {
  const sum = (outcome) => settled.reduce((total, bet) => total + (bet.outcome === outcome ? Math.abs(bet.net) : 0), 0);
  const net = settled.reduce((total, bet) => total + bet.net, 0);
  const [won, lost] = [net + sum("lost"), sum("lost")];
  const short = settled.reduce((total, bet) => total + bet.due - bet.payout, 0);
  if (short) return { net, text: `The vault ran out, and paid you ${money(short)} less than you were due.` };
  const decided = settled.filter((bet) => bet.net);
  const told = (bet) => `${betTitle(bet)} ${bet.net > 0 ? "won" : "lost"} ${money(Math.abs(bet.net))}.`;
  if (decided.length && decided.length <= MOST_BETS_TOLD) return { net, text: decided.map(told).join(" ") };
  if (won && lost) return { net, text: `You won ${money(won)} and lost ${money(lost)}.` };
  if (won || lost) return { net, text: won ? `You won ${money(won)}.` : `You lost ${money(lost)}.` };
  return { net, text: settled.length ? "Your stake came back." : "" };
}

export const STOPPED = {
  paused: "The table is paused. Your bets are safe, and the clock has stopped.",
  busted: "The table is bust: its vault could not pay every win in full. Bets stay until it is funded again.",
  closed: "This table has closed for good.",
};

/** What an event other than a roll means to this player, or nothing. */
export function newsOf(event, state, you) {
  const yours = event.player === you;
  switch (event.type) {
    case "RoundExpired":
      return `Time ran out, and ${yours ? "your " : ""}bets of ${money(event.forfeited)} were forfeited.`;
    case "RoundEnded":
      return event.reason === "voided" ? `The house called off round ${event.round}.` : null;
    case "PayoutAdjusted":
      return `The house corrected round ${event.round}: ${signed(event.amount)} to your balance.`;
    case "LimitsSet":
      return `Bets are now ${money(event.min_bet)} to ${money(event.max_bet)}.`;
    case "PlayerLeft":
      return !yours
        ? null
        : event.holds_seat
          ? "You have left. Your last bets stay until they are decided."
          : "You have left your seat.";
    default:
      return null;
  }
}

const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
const REFUSALS = {
  layout_changed: () => "The dice were thrown just before that, so nothing was done. Look again.",
  insufficient_funds: ({ needed }) =>
    needed ? `You need ${money(needed)} for that.` : "Your balance does not cover that.",
  below_minimum: ({ limit }) => `The least bet is ${money(limit)}.`,
  above_maximum: ({ limit }) => `That would pass the limit of ${money(limit)}.`,
  bad_multiple: ({ multiple }) => `That bet goes in multiples of ${money(multiple)}.`,
  limit_reached: ({ period, left }) =>
    `That would pass your loss limit for the ${period}. You have ${money(left)} left.`,
  self_excluded: ({ until }) => `You have excluded yourself from play until ${when(until)}.`,
  account_frozen: () => "Your account is frozen. Please contact support.",
  unknown_player: () => "You have no chips here yet. Make a deposit first.",
  unknown_table: () => "There is no table of that name.",
  wallet_refused: () => "Your wallet refused that. Nothing was taken.",
  vault_short: () => "The table's vault cannot cover that.",
  wrong_phase: () => "That bet cannot be placed just now.",
  not_offered: () => "This table does not offer that.",
  needs_line_bet: () => "You need a line bet first.",
  contract_bet: () => "That bet has to stay until it is decided.",
  no_such_bet: () => "That bet is no longer on the table.",
  nothing_to_roll: () => "Place a bet first. Bets marked OFF do not count on a come-out.",
  not_seated: () => "Take a seat first.",
  not_shooter: () => "It is not your turn to shoot.",
  table_full: () => "Every seat is taken. You can watch until one is free.",
  too_early: () => "The others still have time to bet.",
  too_many_changes: () => "You have changed your bets too often in this round.",
  bets_closed: () => "No more bets: the dealer is about to throw.",
  table_paused: () => STOPPED.paused,
  table_busted: () => STOPPED.busted,
  table_closed: () => STOPPED.closed,
  unauthorized: () => "Your session has ended. Sign in again.",
};

export function explain(error) {
  if (error.name !== "Refused") {
    return error.id
      ? "The table did not answer, so that may not have counted. The layout will show what stands."
      : "The table cannot be reached just now.";
  }
  if (error.details.expired) return "Time ran out before that, and the round's bets were forfeited.";
  if (Object.hasOwn(REFUSALS, error.code)) return REFUSALS[error.code](error.details);
  return `${error.message[0].toUpperCase()}${error.message.slice(1)}.`;
}

/** Why a spot is not among the allowed bets, where the rules show it. Otherwise the backend is asked. */
export function whyNot({ rules, point, hand }, bet, own) {
  const [rule, title] = [rules.bets[bet.kind], betTitle({ kind: bet.kind })];
  const has = (kind) => own.some((each) => each.kind === kind && each.number === (bet.number ?? null));
  if (rule.rule === "odds" && !has(rule.behind)) {
    return `Odds go behind a ${betTitle({ kind: rule.behind })} bet${bet.number ? ` on ${bet.number}` : ""}.`;
  }
  if (point === null && (rule.needs_point || rule.rule === "odds")) return `${title} can be bet once a point is on.`;
  if (rule.rule === "line" && (rule.travels ? bet.number : point) && !rule.put && !(rule.raisable && has(bet.kind))) {
    return rule.travels ? `${title} bets move here by themselves.` : `${title} is bet before the come-out roll.`;
  }
  if (rule.rule === "collect" && hand.totals.length) return `${title} can be bet just after a 7.`;
  return null;
}

export const PROOFS = {
  open: ["In play", "The house reveals its seed when the round ends."],
  proved: ["Proved", "This browser had the house's commitment first, seeded every roll, and got the same dice."],
  checked: [
    "Checked",
    "The dice follow from the seed that the house committed to. This browser did not seed them all.",
  ],
  unproved: ["No proof", "There is no proof of these dice:"],
  failed: ["Failed", "This round failed the check:"],
  unseen: ["Not checked", "This browser did not see the round."],
};
