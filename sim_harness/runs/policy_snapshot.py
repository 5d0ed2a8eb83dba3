"""A snapshot is a policy as it is at one moment, with its data, for other processes and for the compiler."""

import functools
import pickle
import secrets
import sys
from dataclasses import dataclass, field, replace

from typing_extensions import Self

from agent_client.catalog import policy_name
from agent_client.policies.interface import Policy, Visit
from agent_client.policies.state import fields_of
from node_daemon.protocol.errors import InputError
from sim_harness.compiling.pickling import contents_of, pickled, source_of
from sim_harness.runs.policies import is_built_in, resolve_policy

_sources: dict[str, tuple[object, bytes]] = {}  # by module: the import that loaded it, and its file then


@dataclass(frozen=True)
class Snapshot:
    name: str
    digest: str
    """The digest is the same for two snapshots only if the policy's code and data are."""
    stored: bytes | Policy = field(compare=False, repr=False)
    """The policy is pickled, unless it cannot be copied. It then runs only in this process."""
    why_never_reused: str | None = field(default=None, compare=False)
    """This says why the policy may change without the digest showing it."""

    @classmethod
    def take(cls, given: str | Policy, name: str | None = None) -> Self:
        """Pickle and digest the policy. If that cannot capture all of it, its results are never reused."""
        policy = resolve_policy(given)
        name = name or policy_name(given)
        home = name.rpartition(":")[0].removesuffix(".py")
        try:
            contents = contents_of((policy, fields_of(Visit)), home)
            copy = pickled(policy, home, contents.digest)
            pickle.loads(copy)
        except Exception:  # any object's own pickling may fail in any way
            return cls(name, "", policy)._never_reused("it cannot be pickled")
        for module in contents.modules:
            _check_unedited(module)
        snapshot = cls(name, contents.digest, copy if contents.can_be_copied else policy)
        if contents.outside or not contents.can_be_copied:
            cause = contents.outside or "an import"
            return snapshot._never_reused(f"it uses {cause}, whose result may change unseen")
        return snapshot

    def _never_reused(self, reason: str) -> Self:
        """Return this snapshot with a digest like no other, so that no result of it is ever reused."""
        return replace(self, digest=secrets.token_hex(12), why_never_reused=reason)

    @property
    def is_built_in(self) -> bool:
        return is_built_in(self.name)

    def policy(self) -> Policy:
        """Make a copy, so that nothing that one run does to it reaches the next."""
        copy: Policy = pickle.loads(self.stored) if isinstance(self.stored, bytes) else self.stored
        return copy

    @functools.lru_cache(maxsize=64)  # noqa: B019  # the cache is meant to outlive its callers
    def shared_copy(self) -> Policy:
        """Return the one copy for all who only read or compile it."""
        return self.policy()


def _check_unedited(name: str) -> None:
    """Refuse a module whose file has changed, since Python goes on running it as it was imported."""
    if name.startswith("agent_client."):
        return
    module = sys.modules[name]
    source = source_of(name)
    spec, imported = _sources.get(name, (None, source))
    if spec is module.__spec__ and source != imported:
        raise InputError(
            f"{module.__file__} has changed since it was imported; call importlib.reload on the module {name}"
        )
    _sources[name] = module.__spec__, source
