// Signs in, and shows the screen that the address names: #/ , #/table/NAME or #/watch/NAME.

import { Gateway } from "../client/craps.js";
import { byId, showScreen } from "./dom.js";
import { showLobby } from "./lobby.js";
import { TableScreen } from "./table-screen.js";
import { keepToken, storage, tokenSource } from "./session.js";
import { explain, setDecimals } from "./words.js";

const URL_OF_GATEWAY = new URL("..", import.meta.url);
let session = null;
let leaving = new AbortController();

async function signIn() {
  const anonymous = new Gateway(URL_OF_GATEWAY);
  const config = await anonymous.config();
  setDecimals(config.decimals);
  const token = await tokenSource(config, anonymous.newGuest);
  const options = { storage: storage("localStorage"), forcedDice: config.forced_dice };
  const spectator = new Gateway(URL_OF_GATEWAY, options);
  return { config, spectator, player: token && new Gateway(URL_OF_GATEWAY, { ...options, token }) };
}

function restartAs(token) {
  keepToken(token);
  session = null;
  route();
}

function showTrouble(error) {
  leaving.abort();
  const signedOut = error.status === 401;
  const ended = signedOut && session?.player;
  showScreen("notice");
  byId("notice-title").textContent = ended ? "Your session has ended" : signedOut ? "Sign in to play" : "Sorry";
  byId("notice-text").textContent = signedOut
    ? `Open this page from the site where you have your account.${ended ? " Your bets are as you left them." : ""}`
    : explain(error);
  byId("sign-in").hidden = !signedOut;
  byId("notice-actions").hidden = signedOut;
  byId("again").addEventListener("click", route);
  byId("sign-in").addEventListener("submit", (event) => {
    event.preventDefault();
    restartAs(
      byId("token")
        .value.trim()
        .replace(/^Bearer\s+/i, ""),
    );
  });
}

async function route() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const [, mode, name] = location.hash.split("/");
  try {
    const { config, spectator, player } = (session ??= await signIn());
    const gateway = (mode === "watch" && config.spectators ? null : player) ?? spectator;
    if (!name) return await showLobby(gateway, { ...config, signedIn: Boolean(player) }, signal);
    const table = await gateway.open(name);
    if (signal.aborted) return table.close();
    signal.addEventListener("abort", () => table.close());
    table.on("ended", showTrouble);
    const startAgain = config.guests ? () => restartAs(null) : null;
    new TableScreen(gateway, table, { signal, startAgain, canPlay: Boolean(player) });
  } catch (error) {
    if (!signal.aborted) showTrouble(error);
  }
}

addEventListener("hashchange", route);
route();
