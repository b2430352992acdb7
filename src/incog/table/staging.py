"""Files that get their names only once they are whole and have been approved."""

import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import polars as pl

from incog.errors import InputError, raise_together


def refuse_clashes(outputs: Iterable[Path | None], inputs: Iterable[Path | None], force: bool) -> None:
    """Called before any work is done, so that a long run does not end in a refusal."""
    sources = [path for path in inputs if path and path.exists()]
    paths = list(filter(None, outputs))
    to_create = {path.resolve() for path in paths if not os.path.lexists(path)}  # a folder is an output too
    problems, seen = [], set()
    for path in paths:
        if path.resolve() in seen:
            problems.append(f"{path} is named for two outputs.\nGive each its own name.")
        elif not path.parent.is_dir() and path.parent.resolve() not in to_create:
            problems.append(f"The folder {path.parent} does not exist.\nCreate it, or choose another.")
        elif path.exists() and not path.is_file():
            problems.append(f"{path} is not an ordinary file.\nGive the name of a file to create.")
        elif path.exists() and any(path.samefile(source) for source in sources):
            problems.append(f"{path} is an input, and inputs are never overwritten.\nChoose another name.")
        elif os.path.lexists(path) and not force:
            problems.append(_already_there(path))
        seen.add(path.resolve())
    raise_together(problems)


def _already_there(path: Path) -> str:
    return f"{path} already exists.\nChoose another name, or add --force to replace it."


class _Draft:
    """On Linux a draft has no name at all, so not even a kill leaves it behind. Elsewhere it is hidden."""

    def __init__(self, target: Path, folder: Path, private: bool, may_replace: bool) -> None:
        self.target = target
        self.may_replace = may_replace
        self.hidden = folder / f".incog-{secrets.token_hex(8)}.partial"
        mode = 0o600 if private else 0o666
        try:
            self.descriptor = os.open(folder, os.O_TMPFILE | os.O_RDWR, mode)
            self.path = Path(f"/proc/self/fd/{self.descriptor}")
        except (AttributeError, OSError):
            self.descriptor = os.open(self.hidden, os.O_CREAT | os.O_EXCL | os.O_RDWR, mode)
            self.path = self.hidden

    def finish(self) -> None:
        if self.path != self.hidden:
            # Naming a folder makes Python call linkat, the only form of link that follows /proc's entries.
            os.link(self.path, self.hidden, src_dir_fd=self.descriptor, follow_symlinks=True)
        self.close()

    def close(self) -> None:
        if self.descriptor >= 0:
            os.close(self.descriptor)
            self.descriptor = -1


class Staging:
    def __init__(self, force: bool) -> None:
        self.force = force
        self.drafts: list[_Draft] = []
        self.new_folders: list[Path] = []
        self.steps: list[Callable[[], object]] = []  # what publishes each draft or transaction, in order
        self.resources = ExitStack()  # closed at the end, whatever happens
        self.writing: Path | None = None

    def folder(self, path: Path) -> None:
        """Let drafts go into a folder that may not exist yet. It is created when they get their names."""
        if not path.is_dir():
            self.new_folders.append(path.resolve())

    def draft(self, target: Path, private: bool = False, replace: bool = False) -> Path:
        """Where to write what will become `target`.

        Only its owner can read a private file. With `replace`, an earlier file gives way even without force.
        """
        self.writing = target
        folder = target.parent.resolve()
        draft = _Draft(target, folder.parent if folder in self.new_folders else folder, private, replace or self.force)
        self.drafts.append(draft)
        self.steps.append(lambda: draft.hidden.replace(target))
        return draft.path

    def publish(self) -> None:
        for draft in self.drafts:
            os.fsync(draft.descriptor)
            if os.path.lexists(draft.target) and not draft.may_replace:
                raise InputError(_already_there(draft.target))
        for draft in self.drafts:
            draft.finish()
        with ExitStack() as undo:
            for folder in self.new_folders:
                folder.mkdir()
                undo.callback(shutil.rmtree, folder, ignore_errors=True)
            for step in self.steps:
                step()
            undo.pop_all()


@contextmanager
def staged(force: bool) -> Iterator[Staging]:
    """Names every draft, in the order of drafting, if the block ends normally, and none of them otherwise."""
    staging = Staging(force)
    try:
        with staging.resources:
            yield staging
            staging.publish()
    except (OSError, pl.exceptions.ComputeError) as error:
        raise InputError(
            f"Cannot write {staging.writing}: {getattr(error, 'strerror', None) or error}.\n"
            "Nothing was changed. Free some space, or choose another folder."
        ) from None
    finally:
        for draft in staging.drafts:
            draft.close()
            with suppress(OSError):
                draft.hidden.unlink()
