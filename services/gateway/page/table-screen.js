// The table: it draws the client's state on the felt, and turns clicks and keys into commands.

import { evolve } from "../client/craps.js";
import { betTitle } from "../felt/bets.js";
import { element } from "../felt/pieces.js";
import { Betting } from "./betting.js";
import { byId, redraw, setText, showScreen } from "./dom.js";
import { FeltView } from "./felt-view.js";
import { listenForKeys } from "./keys.js";
import { throwDice, wait } from "./motion.js";
import { drawBets, drawHistory, drawSeats, drawThrows, staked } from "./panels.js";
import { drawRack, pickedChip } from "./rack.js";
import { clockOf, isSeated, turnOf } from "./turn.js";
import { callOf, explain, howToPlay, money, newsOf, priceNow, resultOf, STOPPED, titleOf, whyNot } from "./words.js";

const RESULT_MS = 2400;
const DOUBLE_CLICK_MS = 600;
const SLOW_MS = 1500;
const MAX_WAITING_ACTIONS = 20;

export class TableScreen {
  #gateway;
  #table;
  #options;
  #betting;
  #felt;
  #roll = null; // The last: { before, event, settled, moved, phase }. It is "flying", "landed", and then "over".
  #message = null; // { text, tone }, in place of the usual advice.
  #results = [];
  #actions = Promise.resolve();
  #waiting = 0;
  #waitingSince = 0;
  #rolling = false;

  constructor(gateway, table, options) {
    [this.#gateway, this.#table, this.#options] = [gateway, table, options];
    this.#betting = new Betting(table);
    showScreen("table");
    this.#felt = new FeltView(table, this.#betting, {
      add: (bet) => this.#add(bet),
      remove: (bet) => this.#remove(bet),
    });
    byId("seats-panel").hidden = !table.state.rules.shared;
    for (const id of ["money", "bets-panel", "rack", "tools"]) byId(id).hidden = !table.player;
    byId("guide-rules").append(...howToPlay(table.state).map((text) => element("p", "", text)));
    this.#listen();
    this.#draw();
    this.#readResults();
  }

  #listen() {
    const [table, { signal }] = [this.#table, this.#options];
    table.on("change", (change) => this.#changed(change));
    table.on("standing", () => this.#draw());
    table.on("connection", () => this.#draw());
    addEventListener("focus", () => table.refresh(), { signal }); // The player may be back from the cashier.
    const ticking = setInterval(() => this.#drawDock(), 250);
    signal.addEventListener("abort", () => clearInterval(ticking));

    const buttons = {
      undo: () => this.#act(() => this.#betting.undo()),
      repeat: () => this.#act(() => this.#betting.repeatable.length && this.#betting.place(this.#betting.repeatable)),
      clear: () =>
        this.#act(async () => {
          await this.#betting.clear();
          if (this.#betting.own.length) this.#say("The bets that are left have to stay until they are decided.");
        }),
      roll: (event) => event.detail < 2 && this.#takeTurn(),
      help: () => byId("guide").showModal(),
    };
    for (const [id, act] of Object.entries(buttons)) {
      byId(id).addEventListener("click", (event) => byId(id).ariaDisabled !== "true" && act(event));
    }
    const press = (id) => () => byId(id).click();
    const picks = [1, 2, 3, 4, 5, 6].map((key) => [
      key,
      () => byId("rack").querySelectorAll("input")[key - 1]?.click(),
    ]);
    const keys = { r: press("roll"), u: press("undo"), c: press("clear"), b: press("repeat"), "?": press("help") };
    listenForKeys({ ...keys, ...Object.fromEntries(picks) }, signal);
  }

  #say(text, tone = "") {
    this.#message = text ? { text, tone } : null;
    this.#draw();
  }

  /** One at a time and in order, so that each sees what the one before did. */
  #act(action) {
    if (!this.#table.player) return this.#say("You are only watching.");
    if (!this.#table.connected) return this.#say("Wait until the connection is back.", "bad");
    if (this.#roll?.phase === "flying" || this.#waiting >= MAX_WAITING_ACTIONS) return undefined;
    if (this.#roll) this.#roll.phase = "over";
    const roll = this.#roll;
    if (!this.#waiting++) this.#waitingSince = Date.now();
    this.#say(null);
    this.#actions = this.#actions
      .then(() => (roll === this.#roll ? action() : this.#say("The dice were thrown first. Look again.", "bad")))
      .catch((error) => this.#say(explain(error), "bad"))
      .finally(() => {
        this.#waiting--;
        this.#waitingSince = Date.now();
        this.#draw();
      });
    return this.#actions;
  }

  #add(bet) {
    const [table, betting, value] = [this.#table, this.#betting, pickedChip()];
    this.#act(async () => {
      if (!isSeated(table.state, table.player)) await table.join();
      const reason = !betting.rangeOf(bet) && whyNot(table.state, bet, betting.own);
      if (reason) return this.#say(reason, "bad");
      if (betting.rangeOf(bet)) this.#felt.pushChipTo(bet);
      const amount = await betting.add(bet, value);
      const changed = amount > value ? "to suit its price and limits" : "the most that it can take";
      const note = amount === value ? "" : ` Added ${money(amount)}, ${changed}.`;
      return this.#say(`${betTitle(bet)}: ${money(betting.stakeOn(bet))}. ${priceNow(table.state, bet)}${note}`);
    });
  }

  #remove(bet) {
    if (this.#betting.stakeOn(bet)) this.#act(() => this.#betting.remove(bet));
  }

  async #takeTurn() {
    const table = this.#table;
    const { action } = turnOf(table, this.#betting, this.#options);
    if (action === "play") location.hash = `#/table/${table.name}`;
    if (action === "start again") this.#options.startAgain();
    if (action === "join") this.#act(() => table.join());
    if (action !== "roll" && action !== "tap") return;
    this.#rolling = true;
    const bets = action === "tap" ? this.#betting.repeatable : [];
    await Promise.all([this.#act(() => table.roll(bets)), wait(DOUBLE_CLICK_MS)]);
    this.#rolling = false;
    this.#draw();
  }

  #changed({ events, before }) {
    const [you, last] = [this.#table.player, this.#roll];
    let state = before;
    for (const event of events) {
      if (event.type === "DiceRolled") {
        this.#betting.rolled(state.bets);
        this.#roll = { before: state, event, settled: [], moved: [], phase: "flying" };
        this.#message = null;
      }
      if (event.type === "BetSettled" && event.roll !== null) this.#roll?.settled.push(event);
      if (event.type === "BetMoved") this.#roll?.moved.push(event);
      if (event.type === "RoundEnded") this.#betting.forget();
      state = evolve(state, event);
      const news = newsOf(event, state, you);
      if (news) this.#message = { text: news, tone: "news" };
    }
    if (!events.length && state.throws.join() !== this.#table.state.throws.join()) this.#roll = null;
    if (this.#roll && this.#roll !== last) this.#show(this.#roll);
    if (events.some(({ type }) => type === "RoundEnded" || type === "PayoutAdjusted")) this.#readResults();
    this.#draw();
  }

  /** The felt and the balance hold still while the dice fly, so that nothing gives the result away. */
  async #show(roll) {
    await throwDice(byId("felt"), roll.event.dice);
    if (roll !== this.#roll) return;
    roll.phase = "landed";
    const { net, text } = resultOf(roll.settled.filter((bet) => bet.player === this.#table.player));
    if (text) this.#message ??= { text, tone: net > 0 ? "good" : "" };
    this.#draw();
    if (!this.#options.signal.aborted) byId("spoken").textContent = callOf(roll.event, roll.before.rules);
    await wait(RESULT_MS);
    if (roll.phase !== "landed" || roll !== this.#roll || this.#options.signal.aborted) return;
    this.#felt.sweep();
    roll.phase = "over";
    this.#draw();
  }

  async #readResults() {
    if (!this.#table.player) return;
    const asked = { table: this.#table.name, newest_first: true, limit: 30 };
    this.#results = (await this.#gateway.rounds(asked).catch(() => null))?.rounds ?? this.#results;
    this.#draw();
  }

  #draw() {
    if (this.#options.signal.aborted) return;
    const [table, betting] = [this.#table, this.#betting];
    const { state, player: you } = table;
    this.#felt.draw(this.#roll);
    this.#drawDock();
    if (this.#roll?.phase === "flying") return;
    document.title = `${titleOf(state)} · Craps`;
    setText("title", titleOf(state));
    setText("limits", `Bets ${money(state.min_bet)} to ${money(state.max_bet)}`);
    setText("balance", table.balance === null ? "…" : money(table.balance));
    setText("at-stake", money(staked(state.bets, you)));
    this.#drawAlerts();
    drawRack(state);
    drawSeats(state, you, { leave: () => this.#act(table.leave), passDice: () => this.#act(table.passDice) });
    drawBets(
      state,
      betting.own.map((bet) => ({ ...bet, removable: betting.isRemovable(bet) })),
      {
        remove: (bet) => this.#remove(bet),
        call: (bet, working) => this.#act(() => table.setWorking(bet, working)),
      },
    );
    drawThrows(state);
    const check = (round) =>
      table.round(round).then(
        () => this.#draw(),
        (error) => this.#say(explain(error), "bad"),
      );
    drawHistory(state.round, table.proofs, this.#results, check);
  }

  #drawAlerts() {
    const { connected, state, proofs } = this.#table;
    const failed = proofs.findLast((proof) => proof.status === "failed");
    const alerts = [
      failed && [
        "bad",
        `Round ${failed.round} failed this browser's check: ${failed.problem}. Stop playing here, and report it.`,
      ],
      !connected && ["", "The connection is lost. Your bets stand, and the page is reconnecting…"],
      STOPPED[state.status] && ["", STOPPED[state.status]],
    ].filter(Boolean);
    redraw("alerts", alerts, () => alerts.map(([tone, text]) => element("p", tone, text)));
  }

  #drawDock() {
    const [table, betting] = [this.#table, this.#betting];
    const flying = this.#roll?.phase === "flying";
    const idle = table.connected && !flying;
    const turn = turnOf(table, betting, this.#options);
    const enabled = {
      roll: turn.action && !this.#rolling,
      undo: betting.canUndo,
      clear: betting.own.length,
      repeat: betting.repeatable.length,
    };
    for (const [id, on] of Object.entries(enabled)) byId(id).ariaDisabled = String(!(idle && on));
    byId("felt").ariaBusy = String(this.#waiting > 0 || flying);
    if (flying) return setText("message", "");
    setText("roll", turn.label);
    const isSlow = this.#waiting > 0 && Date.now() - this.#waitingSince > SLOW_MS;
    const message = isSlow ? { text: "The table is slow to answer. Still trying…", tone: "news" } : this.#message;
    setText("message", message?.text ?? turn.advice);
    byId("message").className = message?.tone ?? "";
    const { text, urgent } = clockOf(table.state, table.now());
    byId("clock").classList.toggle("urgent", urgent);
    return setText("clock", text);
  }
}
