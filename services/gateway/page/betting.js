// The player's chips: how much a click puts down, and undo, clear and repeat.

import { spotOf } from "../felt/bets.js";

const nameOf = ({ kind, number = null, dice = null }) => ({ kind, number, dice });

const isSameSpot = (a, b) => a.kind === b.kind && spotOf(a) === spotOf(b);

export class Betting {
  #table;
  #placed = []; // The wagers of each click since the last roll.
  #remembered = new Map();

  constructor(table) {
    this.#table = table;
  }

  get own() {
    return this.#table.state.bets.filter((bet) => bet.player === this.#table.player);
  }

  get canUndo() {
    return this.#placed.length > 0;
  }

  stakeOn = (bet) => this.own.find((each) => isSameSpot(each, bet))?.stake ?? 0;
  rangeOf = (bet) => this.#table.allowed.find((each) => isSameSpot(each, bet));
  viewOf = (bet) => this.#table.layout?.bets.find((each) => each.player === bet.player && isSameSpot(each, bet));
  isRemovable = (bet) => this.viewOf(bet)?.removable ?? false;

  /** The nearest amount that the table takes. As a dealer would, it makes fives into sixes where 7 to 6 is paid. */
  amountFor(bet, chip) {
    const range = this.rangeOf(bet);
    const { balance } = this.#table;
    // A chip that is too large is cut down to a limit, but never to all that the player has.
    if (!range || (chip > balance && range.most + range.multiple > balance)) return chip;
    const inSixes = this.#table.state.rules.bets[bet.kind].pays[bet.number]?.join() === "7,6" && chip % 5 === 0;
    const wanted = inSixes ? (chip / 5) * 6 : chip;
    return Math.min(range.most, Math.max(range.least, wanted - (wanted % range.multiple)));
  }

  async place(wagers) {
    const placed = this.#placed; // A roll during the wait starts a new list, and these are then past undoing.
    await this.#table.bet(wagers);
    placed.push(wagers);
  }

  async add(bet, chip) {
    const amount = this.amountFor(bet, chip);
    await this.place([{ ...nameOf(bet), amount }]);
    return amount;
  }

  async remove(bet) {
    await this.#table.takeDown(nameOf(bet));
    this.#placed = this.#placed.filter((wagers) => wagers.every((wager) => this.stakeOn(wager)));
  }

  /** A contract bet comes back only with all that is new, so then the earlier clicks are placed again. */
  async undo() {
    const last = this.#placed.pop() ?? [];
    if (last.every((wager) => this.isRemovable({ ...wager, player: this.#table.player }))) {
      for (const wager of last.toReversed()) await this.#table.takeDown(wager);
      return;
    }
    const { events } = await this.#table.takeDown({ new: true });
    const undone = (bet) => last.find((wager) => isSameSpot(wager, bet))?.amount ?? 0;
    const kept = events
      .filter((event) => event.type === "BetSettled")
      .sort((a, b) => a.bet_id - b.bet_id)
      .map((bet) => ({ ...nameOf(bet), amount: bet.stake - undone(bet) }))
      .filter((wager) => wager.amount > 0);
    if (kept.length) await this.#table.bet(kept);
  }

  async clear() {
    await this.#table.takeDown({ new: true });
    this.#placed = [];
    if (this.own.some(this.isRemovable)) await this.#table.takeDown({ all: true });
  }

  /** Call it for each roll, with the bets that it met. A bet that could not be repeated yet is kept in mind. */
  rolled(bets) {
    for (const [spot, bet] of this.#remembered) if (this.rangeOf(bet)) this.#remembered.delete(spot);
    const hasMoved = (bet) => this.#table.state.rules.bets[bet.kind].travels && bet.number;
    for (const bet of bets) {
      if (bet.player === this.#table.player && !hasMoved(bet)) this.#remembered.set(spotOf(bet), bet);
    }
    this.forget();
  }

  forget() {
    this.#placed = [];
  }

  /** The earlier bets that are gone and may be placed now. */
  get repeatable() {
    return [...this.#remembered.values()]
      .filter((bet) => this.rangeOf(bet) && !this.stakeOn(bet))
      .map((bet) => {
        const { least, most, multiple } = this.rangeOf(bet);
        return { ...nameOf(bet), amount: Math.min(most, Math.max(least, bet.stake - (bet.stake % multiple))) };
      });
  }
}
