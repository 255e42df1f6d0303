"""What a job asks pip for, against what its environment has."""

import shlex
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import distributions

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from ftlog.sources.probe.folder import ProbeFolder
from ftlog_probe.core import events

# A rehearsal needs these in no particular build, or stands in for them.
_FOR_A_GPU = ("flash-attn", "xformers", "triton", "vllm", "liger-kernel")


@dataclass(frozen=True)
class Installs:
    """`differing` maps each pin that is not met to the installed release. `absent` may also be paths and addresses."""

    differing: dict[str, str]
    absent: list[str]

    @classmethod
    def of(cls, journal: ProbeFolder) -> "Installs":
        asked = [word for event in journal.of(events.Installs) for word in event.requirements]
        # pip's own process knows the environment that it was meant for.
        pids = {event.pid for event in journal.of(events.Installs)}
        path = next(([*each.path] for each in journal.of(events.Started) if each.pid in pids), [])
        wanted, result = dict[str, Requirement](), cls({}, [])
        for word in asked:
            try:
                requirement = Requirement(word)
            except InvalidRequirement:
                result.absent.append(word)
                continue
            name: str = canonicalize_name(requirement.name)
            if name not in _FOR_A_GPU and (requirement.specifier or name not in wanted):  # the last pin holds
                wanted[name] = requirement
        for name, requirement in wanted.items():
            release = next((each.version for each in distributions(name=name, path=path)), None)
            with suppress(ValueError):  # a release or a marker that is not well formed
                if requirement.marker and not requirement.marker.evaluate():
                    continue
                if release is None:
                    result.absent.append(str(requirement))
                elif not requirement.specifier.contains(release.partition("+")[0], prereleases=True):
                    result.differing[f"{requirement.name}{requirement.specifier}"] = f"{requirement.name} {release}"
        return result

    def difference(self) -> str:
        """A few sentences, or nothing."""
        if not self.differing:
            return ""
        return (
            f"The job pins {', '.join(self.differing)}, and this environment has {', '.join(self.differing.values())}. "
            f"A rehearsal installs nothing. To match: {shlex.join(['pip', 'install', *self.differing])}"
        )
