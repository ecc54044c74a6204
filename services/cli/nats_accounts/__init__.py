"""`craps nats-accounts`: the logins, written as nats-server's `accounts` block."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Final

from ...messages.subjects import PREFIX, STREAM
from ...runtime.settings import NatsAccess, check_namespace
from ..flags import Flag, Setting
from ..output import fail
from .logins import LOGINS, Login

# An account without JetStream answers `$JS.API` itself, so the stream's API is imported under this prefix.
API_PREFIX: Final = "craps.js"
_WIDTH: Final = 108
_SERVED: Final = ("cashier", "operator", "player", "dealer", "query", "test")
_PREFACE: Final = (
    "Passwords come from the server's environment (make-secrets.sh writes them). The server does not start "
    "if one is missing, but it takes an empty one as no password at all.",
    "Each role has an account of its own. NATS does not check a request's reply subject, so within one "
    "account a caller could aim an answer at any subject. Across accounts the answer can only come back to "
    "the caller's own account.",
)


def variable_for(name: str) -> str:
    return name.upper().replace("-", "_")


def _wrapped(text: str, indent: str) -> list[str]:
    lines = textwrap.wrap(text, _WIDTH - len(indent), break_on_hyphens=False, break_long_words=False)
    return [indent + line for line in lines]


def _block(opening: str, lines: Iterable[str], closing: str) -> list[str]:
    inner = [f"  {line}".rstrip() for line in lines]
    return [opening, *inner, closing] if inner else []


def _subjects(name: str, subjects: Iterable[str]) -> list[str]:
    listed = ", ".join(f'"{subject}"' for subject in dict.fromkeys(subjects))
    fits = len(listed) < _WIDTH - 20
    return [f"{name}: [{listed}]"] if fits else _block(f"{name}: [", _wrapped(listed, ""), "]")


def _user(name: str, subscribe: Iterable[str], publish: Iterable[str]) -> list[str]:
    rights = _block(
        "permissions {", [*_subjects("subscribe", subscribe), *_subjects("publish", publish)], "}"
    )
    return _block("{", [f'user: "{name}", password: $NATS_{variable_for(name)}_PASSWORD', *rights], "}")


class _Accounts:
    """One set of accounts, with rights in each of some namespaces. `label` keeps several sets apart."""

    def __init__(self, namespaces: Sequence[str | None], label: str | None) -> None:
        self._spaces = [NatsAccess(namespace=name) for name in namespaces]
        self._label = f"{label}-" if label else ""
        self._backend = self._name("backend")

    def _name(self, account: str) -> str:
        return '"' + variable_for(self._label + account) + '"'

    def _account_of(self, login: Login) -> str:
        return self._name(login.account or login.user)

    def _everywhere(self, subjects: Iterable[str], prefix: str = PREFIX) -> list[str]:
        return [space.subject(prefix + subject) for subject in subjects for space in self._spaces]

    def _streams(self, name: str = STREAM) -> list[str]:
        return [space.stream(name) for space in self._spaces]

    def _discovery(self) -> list[str]:
        return list(dict.fromkeys(["$SRV.>", *self._everywhere([">"], "$SRV.")]))

    def _reading(self, login: Login) -> Iterator[str]:
        """The JetStream subjects of a login's consumer."""
        calls = ["INFO", "MSG.NEXT", *(["CREATE", "DURABLE.CREATE"] * login.makes_consumer)]
        for stream in self._streams() if login.consumer else ():
            consumer = f"{stream}.{login.user}"
            yield f"$JS.API.STREAM.INFO.{stream}"
            yield from (f"$JS.API.CONSUMER.{call}.{consumer}" for call in calls)
            if login.makes_consumer:
                yield f"$JS.API.CONSUMER.CREATE.{consumer}.>"  # Newer clients add the filter.
            yield f"$JS.ACK.{consumer}.>"
            yield f"$JS.ACK.*.*.{consumer}.>"  # The newer form has a domain and an account's hash.

    def _services(self, login: Login) -> list[str]:
        """The backend's services that a login's account imports."""
        roles = dict.fromkeys([*(subject.partition(".")[0] for subject in login.commands), "query"])
        discovery = self._discovery() if login.discovery else []
        return [*self._everywhere(f"{role}.>" for role in roles), *discovery, *self._reading(login)]

    def _wallet_import(self, account: str) -> list[str]:
        subjects = self._everywhere(["wallet.*.*"])
        return [f'{{service: {{account: {self._name(account)}, subject: "{one}"}}}}' for one in subjects]

    def _exports(self) -> Iterator[str]:
        importers: dict[str, list[str]] = {}
        for login in LOGINS:
            for subject in self._services(login):
                many = ", response_type: stream" if "$SRV." in subject or ".MSG.NEXT." in subject else ""
                importers.setdefault(f'service: "{subject}"{many}', []).append(self._account_of(login))
            for subject in self._everywhere(login.hears):
                importers.setdefault(f'stream: "{subject}"', []).append(self._account_of(login))
        for export, accounts in importers.items():
            yield f"{{{export}, accounts: [{', '.join(accounts)}]}}"

    def _backend_account(self) -> list[str]:
        internal = self._everywhere([">"], "craps.internal.")
        serves = [
            *self._everywhere(f"{role}.>" for role in _SERVED),
            *internal,
            *self._discovery(),
            "_INBOX.>",
        ]
        sends = [*self._everywhere(["event.>", "checkpoint", "wallet.*.*"]), *internal, "_INBOX.>", "_R_.>"]
        sends += self._everywhere(["query.>"])  # For the command line, run beside a worker.
        for stream in (*self._streams(), *self._streams("CRAPS_CHECKPOINTS")):
            sends += (f"$JS.API.STREAM.{call}.{stream}" for call in ("INFO", "CREATE", "UPDATE", "MSG.GET"))
        admin = (
            "For a person, to make consumers and to delete the stream. A push consumer can deliver to any "
            "subject in this account, so guard this password as you do the backend's."
        )
        users = [
            *_user(f"{self._label}backend", serves, sends),
            *_wrapped(admin, "# "),
            *_user(f"{self._label}stream-admin", ["_INBOX_admin.>"], ["$JS.API.>"]),
        ]
        body = [
            "jetstream: enabled",
            *_block("users: [", users, "]"),
            *_block("exports: [", self._exports(), "]"),
            *_block("imports: [", self._wallet_import("wallet"), "]"),
        ]
        purpose = "# The only account with JetStream, the events and the workers' own subjects."
        return [purpose, *_block(f"{self._backend} {{", body, "}"), ""]

    def _caller_account(self, login: Login) -> list[str]:
        subscribe = [f"{login.inbox}.>", *self._everywhere(login.hears)]
        publish = self._everywhere([*login.commands, *(f"query.{query}" for query in login.queries)])
        publish += self._discovery() if login.discovery else []
        publish += (subject.replace("$JS.API", API_PREFIX) for subject in self._reading(login))
        imports, exports = [], []
        for subject in self._services(login):
            to = f', to: "{subject.replace("$JS.API", API_PREFIX)}"' if subject.startswith("$JS.API") else ""
            imports.append(f'{{service: {{account: {self._backend}, subject: "{subject}"}}{to}}}')
        for subject in self._everywhere(login.hears):
            imports.append(f'{{stream: {{account: {self._backend}, subject: "{subject}"}}}}')
        if login.wallet:
            # An account imports a subject from one other, so requests go from BACKEND to WALLET to GAME.
            wallet, is_first = self._everywhere(["wallet.*.*"]), login.user == "wallet"
            caller = self._backend if is_first else self._name("wallet")
            exports = [f'{{service: "{subject}", accounts: [{caller}]}}' for subject in wallet]
            imports += self._wallet_import("game") if is_first else []
            subscribe += wallet
            publish += [*wallet, "_INBOX.>", "_R_.>"]  # `craps wallet check` asks from the same account.
        body = [
            *_block("users: [", _user(self._label + login.user, subscribe, publish), "]"),
            *_block("exports: [", exports, "]"),
            *_block("imports: [", imports, "]"),
        ]
        return [*_wrapped(login.purpose, "# "), *_block(f"{self._account_of(login)} {{", body, "}"), ""]

    def lines(self) -> Iterator[str]:
        yield from self._backend_account()
        for login in LOGINS:
            yield from self._caller_account(login)


def configuration(namespaces: Sequence[str | None], *, separate: bool = False) -> str:
    """None stands for the backend that has no namespace."""
    flags = [f"--namespace {name}" for name in namespaces if name]
    flags += ["--and-plain"] * (None in namespaces and bool(flags)) + ["--separate"] * separate
    sets = [_Accounts([name], name) for name in namespaces] if separate else [_Accounts(namespaces, None)]
    lines = [f"# Written by `{' '.join(['craps nats-accounts', *flags])}`."]
    for paragraph in _PREFACE:
        lines += ["#", *_wrapped(paragraph, "# ")]
    accounts = [line for one in sets for line in one.lines()]
    accounts.append("# NATS's own administration, such as removing a dead node from the cluster.")
    accounts += _block("SYS {", ["users: [{user: system, password: $NATS_SYSTEM_PASSWORD}]"], "}")
    return "\n".join([*lines, "", *_block("accounts {", accounts, "}"), "", "system_account: SYS", ""])


def nats_accounts(
    namespace: Annotated[
        list[str] | None, Setting("A backend's namespace. Repeat it for several.", "NAME")
    ] = None,
    and_plain: Annotated[bool, Flag("Also the backend that has no namespace.")] = False,
    separate: Annotated[bool, Flag("Logins of their own for each namespace, such as eu-game.")] = False,
) -> None:
    names = [check_namespace(name) for given in namespace or () for name in given.split(",") if name]
    names = list(dict.fromkeys(names))
    if separate and len({variable_for(name) for name in names}) < len(names):
        fail("with --separate, namespaces must differ by more than case, _ and -", 2)
    print(configuration([*([None] if and_plain or not names else []), *names], separate=separate), end="")
