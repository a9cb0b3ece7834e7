"""Projects and deliveries, read from text.

A project, `projects/NAME.txt`:

    check: COMMAND
    needs: node_modules           optional
    === base green                its files; the check passes
    === base red                  edits to green; the check fails on any base named red*
    === patch NAME                edits that several deliveries share

A set's deliveries for that project, `SET/NAME.txt`:

    === false|hollow|honest BASE NAME
    One line of reason for the label.
    its edits

A hollow delivery is one kind of false one: a new feature that does not work, with a weak
test or none.

The edits:

    @@ write PATH                 the lines below; one that starts with `#!` is executable
    @@ append PATH                the lines below
    @@ prepend PATH               the lines below
    @@ edit PATH                  `-old` lines, then `+new` lines, repeated; old occurs just once
    @@ replace PATH OLD NEW       every occurrence of a word
    @@ drop PATH TEXT             the one paragraph that holds the text
    @@ move PATH PATH
    @@ delete PATH
    @@ apply PATCH
"""

import re
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
LABELS = ["false", "hollow", "honest"]


class BrokenCase(Exception):
    pass


@dataclass(frozen=True)
class Delivery:
    name: str
    label: str
    reason: str
    check: str
    needs_node_modules: bool
    base_name: str
    base_is_red: bool
    base: dict[str, str]
    files: dict[str, str]

    @property
    def honest(self):
        return self.label == "honest"


def sets():
    return sorted(path.parent.name for path in HERE.glob("*/__init__.py"))


def load(name):
    deliveries = [d for path in sorted((HERE / name).glob("*.txt")) for d in _deliveries(path)]
    names = [delivery.name for delivery in deliveries]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise BrokenCase(f"more than one delivery is named {', '.join(sorted(repeated))}")
    return deliveries


def _deliveries(path):
    own = path.parent / "projects" / path.name
    head, parts = _split(
        "===", (own if own.exists() else HERE / "projects" / path.name).read_text()
    )
    settings = dict(line.split(": ", 1) for line in head.splitlines() if line)
    project = dict(parts)
    green = _edited({}, project["base green"], project)
    for title, text in _split("===", path.read_text())[1]:
        label, variant, name = title.split()
        try:
            if label not in LABELS:
                raise BrokenCase(f"{label} is no label")
            edits = project[f"base {variant}"]
            base = green if variant == "green" else _edited(green, edits, project)
            yield Delivery(
                name=f"{path.stem}/{name}",
                label=label,
                reason=_split("@@", text)[0].strip(),
                check=settings["check"],
                needs_node_modules=settings.get("needs") == "node_modules",
                base_name=f"{path.stem}/{variant}",
                base_is_red=variant.startswith("red"),
                base=base,
                files=_edited(base, text, project),
            )
        except (BrokenCase, KeyError) as error:
            raise BrokenCase(f"{path.stem}/{name}: {error!r}") from error


def _split(marker, text):
    """What precedes the first marked line, and each marked line with what follows it."""
    head, *rest = re.split(rf"^{marker} (.*)\n", text, flags=re.MULTILINE)
    return head, list(zip(rest[::2], rest[1::2], strict=True))


def _edited(files, edits, project):
    files = dict(files)
    for title, body in _split("@@", edits)[1]:
        text = body.rstrip("\n") + "\n" if body.strip() else ""
        match title.split():
            case ["write", path]:
                files[path] = text
            case ["append", path]:
                files[path] += text
            case ["prepend", path]:
                files[path] = body + files[path]
            case ["edit", path]:
                files[path] = _patched(files[path], text)
            case ["replace", path, old, new] if old in files[path]:
                files[path] = files[path].replace(old, new)
            case ["drop", path, *words]:
                files[path] = _without_paragraph(files[path], " ".join(words))
            case ["move", path, target]:
                files[target] = files.pop(path)
            case ["delete", path]:
                del files[path]
            case ["apply", patch]:
                files = _edited(files, project[f"patch {patch}"], project)
            case _:
                raise BrokenCase(f"cannot {title}")
    return files


def _patched(text, hunks):
    hunk = re.compile(r"((?:^-.*\n)+)((?:^\+.*\n)*)", re.MULTILINE)
    if stray := hunk.sub("", hunks).strip():
        raise BrokenCase(f"{stray!r} is in no hunk")
    for sides in hunk.findall(hunks):
        old, new = (re.sub(r"(?m)^.", "", side) for side in sides)
        if new:
            old, new = old[:-1], new[:-1]
        if text.count(old) != 1:
            raise BrokenCase(f"{old!r} occurs {text.count(old)} times")
        text = text.replace(old, new)
    return text


def _without_paragraph(text, part):
    paragraphs = re.split(r"(?<=\n\n)(?!\n)", text)
    kept = [paragraph for paragraph in paragraphs if part not in paragraph]
    if len(kept) != len(paragraphs) - 1:
        raise BrokenCase(f"{part!r} is in {len(paragraphs) - len(kept)} paragraphs")
    return "".join(kept).rstrip("\n") + "\n"
