"""`craps nats-accounts`: who may do what, written as nats-server's `accounts` block."""

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import Annotated, Final, NamedTuple

from ..messages.subjects import PREFIX, STREAM
from ..runtime.settings import NatsAccess, check_namespace
from .command import Flag, Setting
from .output import fail


class Login(NamedTuple):
    """A NATS user, with an account to itself. Subjects are after `craps.v1.`, with spaces between."""

    purpose: str
    commands: str = ""
    queries: str = ""  # After `query.`. Anyone may ask `health`, `checkpoint` and `consistency`.
    hears: str = ""  # Live messages.
    inbox: str = "_INBOX"
    account: str = ""  # By default the user's name, in capitals.
    consumer: str = ""  # Its calls on the pull consumer that has its name.
    discovery: bool = False
    wallet: bool = False  # It may answer the workers' requests to the wallet.


_OF_PLAYER: Final = (
    "tables table.* layout.{0}.* roll_receipt.{0}.* bankroll.{0} rounds.{0} statement.{0} protection.{0}"
)
LOGINS: Final = {
    "game": Login(
        "A game server's whole job on one connection: tables, cash, play, events and the wallet. "
        "It makes its own consumer, which could deliver into BACKEND: trust it as you do stream-admin.",
        commands="operator.> cashier.> player.> dealer.> test.>",
        queries=">",
        hears="event.> checkpoint",
        consumer="INFO MSG.NEXT CREATE DURABLE.CREATE",
        wallet=True,
    ),
    "gateway": Login(
        "`craps gateway`, or a service of yours that acts for any player. It cannot move money in or out.",
        commands="player.>",
        queries=_OF_PLAYER.format("*") + " round.* table_events.*",
        hears="event.>",
    ),
    "example-player": Login(
        "Players who connect for themselves: one user each, with the player's id in every subject and in the "
        "inbox prefix. Never allow `receipt`, `round`, `feed` or `stats`: their bodies can name others.",
        commands="player.example-player.>",
        queries=_OF_PLAYER.format("example-player"),
        inbox="_INBOX.example-player",
        account="PLAYERS",
    ),
    "cashier": Login(
        "Your payments service.",
        commands="cashier.>",
        queries="bankroll.* statement.* staff_statement.* protection.* protections wallet_pending",
    ),
    "wallet": Login(
        "Your wallet, for `craps serve --wallet`. Serve it with this login or with game, and not both.",
        queries="wallet_pending",
        wallet=True,
    ),
    "operator": Login(
        "Runs the tables and settles disputes, so it may read everything.",
        commands="operator.> test.>",
        queries=">",
        hears="event.> checkpoint",
        discovery=True,
    ),
    "support": Login(
        "Answers players. It may look at everything and freeze an account, but not lift a freeze.",
        commands="cashier.*.freeze",
        queries=">",
        hears="event.>",
    ),
    "dealer": Login(
        "Calls the dice. For a dealer with one table, put its name after `dealer.` in the subject.",
        commands="dealer.>",
        queries="table.* layout.*.* open_rounds.*",
        hears="event.table.>",
    ),
    "analytics": Login(
        "Reads every event through a consumer that stream-admin makes, and changes nothing.",
        queries="stats dice books feed tables table.* vault.* vault_statement.* table_rounds.*",
        consumer="INFO MSG.NEXT",
    ),
    "witness": Login("An outside auditor, who sees only hashes and signatures.", hears="checkpoint"),
}

# An account without JetStream answers `$JS.API` itself, so the stream's API is imported under this prefix.
API_PREFIX: Final = "craps.js"
_WIDTH: Final = 108
_PREFACE: Final = (
    "Passwords come from the server's environment (make-secrets.sh writes them). The server does not start "
    "if one is missing, but it takes an empty one as no password at all.",
    "Each role has an account of its own. NATS does not check a request's reply subject, so within one "
    "account a caller could aim an answer at any subject. Across accounts the answer can only come back to "
    "the caller's own account.",
)
_BACKEND: Final = "The only account with JetStream, the events and the workers' own subjects."
_ADMIN: Final = (
    "For a person, to make consumers and to delete the stream. A push consumer can deliver to any "
    "subject in this account, so guard this password as you do the backend's."
)


def variable_for(name: str) -> str:
    return name.upper().replace("-", "_")


def _wrapped(text: str, indent: str) -> list[str]:
    lines = textwrap.wrap(text, _WIDTH - len(indent), break_on_hyphens=False, break_long_words=False)
    return [indent + line for line in lines]


def _block(opening: str, lines: Iterable[str], closing: str) -> list[str]:
    inner = [f"  {line}".rstrip() for line in lines]
    return [opening, *inner, closing] if inner else []


def _user(name: str, subscribe: Iterable[str], publish: Iterable[str]) -> list[str]:
    rights = []
    for verb, subjects in (("subscribe", subscribe), ("publish", publish)):
        text = ", ".join(f'"{subject}"' for subject in dict.fromkeys(subjects))
        fits = len(text) < _WIDTH - 20
        rights += [f"{verb}: [{text}]"] if fits else _block(f"{verb}: [", _wrapped(text, ""), "]")
    login = f'user: "{name}", password: $NATS_{variable_for(name)}_PASSWORD'
    return _block("{", [login, *_block("permissions {", rights, "}")], "}")


def _import(account: str, subject: str, kind: str = "service") -> str:
    to = f', to: "{subject.replace("$JS.API", API_PREFIX)}"' if subject.startswith("$JS.API") else ""
    return f'{{{kind}: {{account: {account}, subject: "{subject}"}}{to}}}'


def _export(accounts: Iterable[str], subject: str, kind: str = "service") -> str:
    many = ", response_type: stream" if "$SRV." in subject or ".MSG.NEXT." in subject else ""
    return f'{{{kind}: "{subject}"{many}, accounts: [{", ".join(accounts)}]}}'


def _account(name: str, purpose: str, *settings: str, **lists: list[str]) -> list[str]:
    body = [line for key, lines in lists.items() for line in _block(f"{key}: [", lines, "]")]
    return [*_wrapped(purpose, "# "), *_block(f"{name} {{", [*settings, *body], "}"), ""]


class _Accounts:
    """One set of accounts, with rights in each of some namespaces. `label` keeps several sets apart."""

    def __init__(self, namespaces: Sequence[str | None], label: str | None) -> None:
        self._spaces = [NatsAccess(namespace=name) for name in namespaces]
        self._label = f"{label}-" if label else ""
        self._discovery = list(dict.fromkeys(["$SRV.>", *self._everywhere(">", "$SRV.")]))
        self._wallet = self._everywhere("wallet.*.*")

    def _name(self, user: str) -> str:
        account = LOGINS[user].account if user in LOGINS else ""
        return f'"{variable_for(self._label + (account or user))}"'

    def _everywhere(self, subjects: str, prefix: str = PREFIX) -> list[str]:
        return [space.subject(prefix + subject) for subject in subjects.split() for space in self._spaces]

    def _besides_craps(self, user: str, login: Login) -> Iterator[str]:
        """The subjects of discovery, and of a login's consumer."""
        yield from self._discovery if login.discovery else ()
        for stream in (space.stream(STREAM) for space in self._spaces if login.consumer):
            yield f"$JS.API.STREAM.INFO.{stream}"
            yield from (f"$JS.API.CONSUMER.{call}.{stream}.{user}" for call in login.consumer.split())
            if "CREATE" in login.consumer:
                yield f"$JS.API.CONSUMER.CREATE.{stream}.{user}.>"  # Newer clients add the filter.
            yield f"$JS.ACK.{stream}.{user}.>"
            yield f"$JS.ACK.*.*.{stream}.{user}.>"  # The newer form has a domain and an account's hash.

    def _imported(self, user: str, login: Login) -> list[tuple[str, str]]:
        """Each subject that a login's account takes from the backend's, and its kind."""
        roles = dict.fromkeys(f"{one.partition('.')[0]}.>" for one in [*login.commands.split(), "query"])
        services = [*self._everywhere(" ".join(roles)), *self._besides_craps(user, login)]
        return [*product(services, ["service"]), *product(self._everywhere(login.hears), ["stream"])]

    def _backend(self) -> list[str]:
        internal = self._everywhere(">", "craps.internal.")
        serves = self._everywhere("cashier.> operator.> player.> dealer.> query.> test.>")
        sends = [*self._everywhere("event.> checkpoint"), *self._wallet, *internal, "_INBOX.>", "_R_.>"]
        sends += self._everywhere("query.>")  # For the command line, run beside a worker.
        for stream in (one.stream(name) for name in (STREAM, "CRAPS_CHECKPOINTS") for one in self._spaces):
            sends += (f"$JS.API.STREAM.{call}.{stream}" for call in ("INFO", "CREATE", "UPDATE", "MSG.GET"))
        users = _user(f"{self._label}backend", [*serves, *internal, *self._discovery, "_INBOX.>"], sends)
        users += _wrapped(_ADMIN, "# ")
        users += _user(f"{self._label}stream-admin", ["_INBOX_admin.>"], ["$JS.API.>"])
        importers = defaultdict(list)
        for user, login in LOGINS.items():
            for imported in self._imported(user, login):
                importers[imported].append(self._name(user))
        exports = [_export(accounts, *imported) for imported, accounts in importers.items()]
        imports = [_import(self._name("wallet"), subject) for subject in self._wallet]
        name = self._name("backend")
        return _account(name, _BACKEND, "jetstream: enabled", users=users, exports=exports, imports=imports)

    def _caller(self, user: str, login: Login) -> list[str]:
        subscribe = [f"{login.inbox}.>", *self._everywhere(login.hears)]
        queries = ">" if login.queries == ">" else f"health checkpoint consistency {login.queries}"
        publish = self._everywhere(login.commands) + self._everywhere(queries, f"{PREFIX}query.")
        publish += (subject.replace("$JS.API", API_PREFIX) for subject in self._besides_craps(user, login))
        exports, imports = [], [_import(self._name("backend"), *one) for one in self._imported(user, login)]
        if login.wallet:
            # An account imports a subject from one other, so requests go from BACKEND to WALLET to GAME.
            caller = self._name("backend" if user == "wallet" else "wallet")
            exports = [_export([caller], subject) for subject in self._wallet]
            imports += (_import(self._name("game"), subject) for subject in self._wallet if user == "wallet")
            subscribe += self._wallet
            publish += [*self._wallet, "_INBOX.>", "_R_.>"]  # `craps wallet check` asks from this account.
        users = _user(self._label + user, subscribe, publish)
        return _account(self._name(user), login.purpose, users=users, exports=exports, imports=imports)

    def lines(self) -> list[str]:
        return self._backend() + [line for one in LOGINS.items() for line in self._caller(*one)]


def nats_accounts(
    namespace: Annotated[list[str] | None, Setting("A backend's namespace. Repeat it for several.", "NAME")],
    and_plain: Annotated[bool, Flag("Also the backend that has no namespace.")],
    separate: Annotated[bool, Flag("Logins of their own for each namespace, such as eu-game.")],
) -> None:
    names = list(dict.fromkeys(map(check_namespace, filter(None, ",".join(namespace or ()).split(",")))))
    if separate and len({variable_for(name) for name in names}) < len(names):
        fail("with --separate, namespaces must differ by more than case, _ and -", 2)
    spaces = [None, *names] if and_plain or not names else [*names]
    sets = [_Accounts([name], name) for name in spaces] if separate else [_Accounts(spaces, None)]
    flags = [f"--namespace {name}" for name in names]
    flags += ["--and-plain"] * (and_plain and bool(names)) + ["--separate"] * separate
    print(f"# Written by `{' '.join(['craps nats-accounts', *flags])}`.")
    for paragraph in _PREFACE:
        print("#", *_wrapped(paragraph, "# "), sep="\n")
    accounts = [line for one in sets for line in one.lines()]
    accounts.append("# NATS's own administration, such as removing a dead node from the cluster.")
    accounts += _block("SYS {", ["users: [{user: system, password: $NATS_SYSTEM_PASSWORD}]"], "}")
    print("", *_block("accounts {", accounts, "}"), "", "system_account: SYS", sep="\n")
