"""Works out whether an import, or the qualifier of a name, stands for a given file."""

import posixpath
import re
from collections.abc import Set

from waypost_server.reviews.integrity.mentions import FROM_MODULE, CodeFile

_JS_ENDING = re.compile(r"(?:/index)?(?:\.d)?(?:\.[cm]?[jt]sx?)?$")


def module_name(path: str) -> str:
    """Returns a word that whatever imports the file must hold, or "" if there is none."""
    stem = path.rpartition("/")[2].partition(".")[0]
    is_folder = path.endswith(".go") or stem in ("__init__", "index", "mod", "lib", "main")
    return "" if is_folder else stem


def is_module(module: str, user: CodeFile, path: str, paths: Set[str]) -> bool:
    """Whether `module`, as imported by `user`, can only be the file at `path`."""
    match user.language.name:
        case "python":
            return _is_python_module(module, user.folder, path, paths)
        case "javascript":
            return _is_javascript_module(module, user, path, paths)
        case "rust":
            return _is_rust_module(module, user, path)
        case "java":
            return bool(module) and f"/{path}".rpartition("/")[0].endswith(
                "/" + module.replace(".", "/")
            )
    folder = path.rpartition("/")[0]
    return bool(folder) and "/" in module and module.endswith(f"/{folder}")


def modules_behind(qualifier: str, user: CodeFile) -> list[str]:
    """Returns the modules that the `qualifier` of `qualifier.name` may have been imported as."""
    if required := FROM_MODULE.fullmatch(qualifier):
        return [required[1]]
    if not re.fullmatch(r"[\w.:$]+", qualifier):
        return []
    word, language = re.escape(qualifier), user.language.name
    if language == "rust":
        known = [m.qualifier for m in user.mentions(qualifier) if m.kind == "import"]
        return [f"{module}::{qualifier}" for module in known] or [qualifier]
    if language == "go":
        pattern = rf'(?m)^(?:import)?[ \t]*(?:{word} "([^"]+)"|"([^"]+/{word})")'
        return ["".join(found) for found in re.findall(pattern, user.text)]
    first = qualifier.partition(".")[0]
    bindings = [m for m in user.mentions(first) if m.kind in ("definition", "import")]
    if sum(mention.kind == "definition" and not mention.qualifier for mention in bindings) > 1:
        return []
    if language == "javascript":
        binding = rf"\* as {word} from |\b{word} = (?:require|await import)\("
        return re.findall(rf"""(?:{binding})["']([^"']+)["']\)?(?![.()])""", user.text)
    found = []
    for mention in bindings:
        parent = mention.node.parent
        if mention.kind == "import":
            found.append(_joined(mention.qualifier, qualifier))
        elif parent and parent.type == "aliased_import":
            real = (parent.named_children[0].text or b"").decode() + qualifier[len(first) :]
            found.append(_joined(mention.qualifier, real))
        else:
            return []
    return found


def _joined(module: str, name: str) -> str:
    return module + name if module.endswith(".") or not module else f"{module}.{name}"


def _is_python_module(module: str, folder: str, path: str, paths: Set[str]) -> bool:
    own = path.removesuffix(".py").removesuffix("/__init__")
    if path not in paths and (f"{own}.py" in paths or f"{own}/__init__.py" in paths):
        return False
    relative = module.lstrip(".").replace(".", "/")
    if dots := len(module) - len(module.lstrip(".")):
        return posixpath.normpath(posixpath.join(folder, "../" * (dots - 1), relative)) == own
    if not module or not f"/{own}".endswith(f"/{relative}"):
        return False
    root = own.removesuffix(relative)
    nearer = (
        f"{at}{relative}{end}"
        for at in ("", "src/", f"{folder}/")
        for end in (".py", "/__init__.py")
    )
    if any(other != path and other in paths for other in nearer):
        return False
    is_importable = "/" in relative or root in ("", "src/", "lib/") or root == f"{folder}/"
    return is_importable and f"{root}__init__.py" not in paths


def _is_javascript_module(module: str, user: CodeFile, path: str, paths: Set[str]) -> bool:
    own = _JS_ENDING.sub("", f"./{path}", 1)
    if path not in paths:
        endings = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".d.ts", ".json")
        others = (f"{own}{index}{end}"[2:] for index in ("", "/index") for end in endings)
        if not paths.isdisjoint(others):
            return False
    if module.startswith(("@/", "~/")):
        return own == _JS_ENDING.sub("", f"./src/{module[2:]}", 1)
    target = posixpath.normpath(posixpath.join(user.folder, module))
    # Where types are declared beside a module, TypeScript reads those and JavaScript the module.
    if f"{own[2:]}.d.ts" in paths and (path.endswith(".d.ts") != user.path.endswith(("ts", "tsx"))):
        return False
    return module.startswith(".") and _JS_ENDING.sub("", f"./{target}", 1).removesuffix("/.") == own


def _is_rust_module(module: str, user: CodeFile, path: str) -> bool:
    crate, _, inner = f"/{path}".rpartition("/src/")
    if not f"/{user.path}".startswith(f"{crate}/"):
        return False
    own = inner.removesuffix(".rs").removesuffix("/mod").split("/")
    parts = module.split("::")
    if own == ["lib"]:
        return parts == ["crate"] and f"/{user.path}".startswith(f"{crate}/src/")
    if parts[0] in ("crate", "super", "self"):
        return parts[1:] == own or (parts[0] != "crate" and parts[1:] == own[-1:])
    return parts == own[-1:] and bool(re.search(rf"\bmod {re.escape(own[-1])};", user.text))
