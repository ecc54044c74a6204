// The chips that the player picks from.

import { chip, element } from "../felt/pieces.js";
import { byId, redraw } from "./dom.js";
import { decimals, money } from "./words.js";

const DENOMINATIONS = [1, 5, 25, 100, 500, 1000, 5000, 25_000, 100_000];
const RACK_SIZE = 6;

function rackOf({ rules, min_bet, max_bet }) {
  const least = Math.min(rules.min_raise ?? min_bet, min_bet);
  const usual = DENOMINATIONS.map((value) => value * 10 ** decimals).filter(
    (value) => value >= least && value <= max_bet,
  );
  return [...new Set([least, min_bet, ...usual])].sort((a, b) => a - b).slice(0, RACK_SIZE);
}

export const pickedChip = () => Number(byId("rack").querySelector(":checked")?.value);

export function drawRack(state) {
  const values = rackOf(state);
  const usual = values.find((value) => value >= Math.max(5 * 10 ** decimals, state.min_bet)) ?? values.at(-1);
  const picked = values.includes(pickedChip()) ? pickedChip() : usual;
  const choice = (value) => {
    const settings = {
      type: "radio",
      name: "chip",
      value,
      checked: value === picked,
      ariaLabel: `${money(value)} chip`,
    };
    const worth = value / 10 ** decimals;
    const text = worth.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 4 });
    return element("label", "", Object.assign(element("input"), settings), chip(worth, text));
  };
  redraw("rack", values, () => values.map(choice));
}
