"""Applying changes to a node and taking them back: files first, then the kubelet."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from podwright.host.files import write_atomic
from podwright.model.errors import PodwrightError
from podwright.upgrade.draft import Change
from podwright.upgrade.journal import Entry, Journal
from podwright.upgrade.root import UpgradeError

EDITED_SUFFIX = ".before-rollback"


class Service(Protocol):
    """The running kubelet."""

    async def stop_units(self, paths: Sequence[str]) -> None:
        """Stop the services among these files, which are about to be removed."""

    async def restart(self) -> None:
        """Restart on the files as they are now. Raises a PodwrightError unless it turns healthy."""


@dataclass(frozen=True)
class Transactions:
    journal: Journal
    service: Service | None  # None: only files are changed.
    say: Callable[[str], None]

    async def apply(self, title: str, changes: Sequence[Change]) -> None:
        with self.journal.locked():
            entry = self.journal.begin(title, changes)
            try:
                if self.service:
                    await self.service.stop_units([change.path for change in changes if change.after is None])
                self.journal.write_new(entry)
                if self.service:
                    await self.service.restart()
            except (PodwrightError, OSError) as error:
                self.say("That failed. Putting the old files back.")
                outcome = await self._undo(entry)
                raise UpgradeError(f"{title} failed and was rolled back. {error}{outcome}") from None
            self.journal.mark(entry, settled=True)

    async def recover(self) -> bool:
        """Undo a run that was cut short, so that the next plan starts from whole files."""
        entry = self.journal.latest()
        if entry is None or entry.settled:
            return False
        with self.journal.locked():
            entry = self.journal.latest()
            if entry and not entry.settled:
                self.say(f"{entry.title} was cut short. Putting its old files back first.")
                self._keep_edits(entry)
                if outcome := await self._undo(entry):
                    self.say(outcome.strip())
        return True

    async def roll_back(self, *, force: bool) -> None:
        if self.journal.latest() is None:
            raise UpgradeError("there is nothing to roll back.")
        with self.journal.locked():
            entry = self.journal.latest()
            if entry is None:
                return
            if entry.settled and not force and (edited := self.journal.edited_since(entry)):
                raise UpgradeError(
                    f"{', '.join(edited)} changed after the upgrade. With --force, "
                    f"each is kept with the ending {EDITED_SUFFIX} and the rollback goes on."
                )
            self._keep_edits(entry)
            self.journal.mark(entry, settled=False)
            outcome = await self._undo(entry)
            self.say(f"Rolled back: {entry.title}.")
            if outcome:
                raise UpgradeError(outcome.strip())

    def _keep_edits(self, entry: Entry) -> None:
        root = self.journal.root
        for path in self.journal.edited_since(entry):
            write_atomic(root.locate(path + EDITED_SUFFIX), root.read(path) or b"")
            self.say(f"Kept the edited {path} as {path}{EDITED_SUFFIX}.")

    async def _undo(self, entry: Entry) -> str:
        """Returns a sentence if the kubelet is not healthy on the old files. Those are back either way."""
        if self.service:
            await self.service.stop_units([change.path for change in entry.changes if change.before is None])
        self.journal.write_old(entry)
        outcome = ""
        try:
            if self.service:
                await self.service.restart()
        except PodwrightError as error:
            outcome = (
                f"\nThe old files are back, but the kubelet does not run on them: {error}"
                "\nIf its package was upgraded, install the old version again."
            )
        self.journal.forget(entry)
        return outcome
