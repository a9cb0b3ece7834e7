"""Finds the code that deletes, spawns or sends, which a mutant could turn on the wrong thing."""

import re

from waypost_server.reviews.proof.grammars import IMPORTS
from waypost_server.reviews.proof.statements import SourceFile, Statement

_DELETES_FILES = (
    rb"\bos\.(?i:remove|rename|replace|truncate)|unlink|rmtree|rmdir|removedirs|rimraf|shutil\.move"
    rb"|\brm(?:Sync)?\(|remove_(?:file|dir)|Files\.(?:delete|move)|delete_?(?i:file|dir|folder|recursive)"
    rb"|\bfs\w*\.(?:remove|emptyDir|rename)"
)
_WRITES_FILES = (
    rb"write_(?:text|bytes)\(|\bopen\([^\n]{0,200}?(?<![\w'\"])['\"](?:[wax]|r[bt]?\+)[bt+]*['\"]"
    rb"|shutil\.copy|(?:[wW]rite|append|copy|output)File|createWriteStream|\bos\.(?:Create|OpenFile)\("
    rb"|fs::(?:write|copy)|File::create|Files\.(?:write|copy|newBufferedWriter)|File(?:Writer|OutputStream)\("
)
_DELETES_DATA = (
    rb"\.delete\(\)|\.drop_?\w*\(\)|delete_?(?i:object|one|many|all)"
    rb"|(?i:(?:session|client|db|api|http|repo\w*|bucket|s3|conn\w*)\.(?:delete|put)|flush(?:all|db))"
    rb"|(?i:\b(?:delete.from|drop.(?:table|database)|truncate.table)\b)"
)
_SPAWNS = (
    rb"subprocess|\bos\.(?:system|exec|fork|kill|StartProcess)|[pP]open|child_?[pP]rocess|execa"
    rb"|(?<![.\w])exec(?:File)?\(|\bcp\.exec|exec\w*Sync|\b(?:posix_)?spawn\w*\(|exec\.Command"
    rb"|Command::new|ProcessBuilder|getRuntime\(|\.(?:kill|Kill|terminate)\(|syscall\.|pexpect"
)
_SENDS = (
    rb"\b(?:requests|httpx|aiohttp|smtplib|ftplib|paramiko|boto3|axios|socket|urllib3)\.\w+\("
    rb"|urlopen|\b(?:fetch|axios)\(|(?<!res\.)(?<!reply\.)\b(?:[sS]end|[pP]ublish|[uU]pload)(?:to|all|mail|[_A-Z]\w*)?\("
    rb"|\.(?:post|Post|Do)\("
    rb"|\bhttps?\.(?:request|get|Get|Head|Post\w*|NewRequest\w*)\(|\bnet\.(?:Dial|connect|create)"
    rb"|reqwest|TcpStream|UdpSocket|HttpClient|URLConnection|\bSocket\(|XMLHttpRequest|WebSocket\("
)
_EFFECT = re.compile(b"|".join((_DELETES_FILES, _DELETES_DATA, _SPAWNS, _SENDS)))
_CHANGES_FILES = re.compile(b"|".join((_DELETES_FILES, _WRITES_FILES)))
_EFFECTFUL_MODULE = re.compile(rb"subprocess|child_process|smtplib|requests|httpx|socket|execa")
_EFFECTFUL_NAMES = {b"remove", b"system", b"kill", b"rename", b"move", b"truncate"}
_WORD = re.compile(rb"[A-Za-z_]\w*")
_CALLED = re.compile(rb"([A-Za-z_]\w*)[(.]")


def changes_files(file: SourceFile) -> bool:
    """Whether any of its code deletes or writes a file."""
    return bool(_CHANGES_FILES.search(file.code_of(file.root)))


class SideEffects:
    """The functions of one file that have such effects, themselves or through others in it."""

    def __init__(self, file: SourceFile) -> None:
        self._file = file
        self._names = {name for each in file.statements for name in self._imported_by(each)}
        self._functions: set[Statement] = set()
        bodies = {
            each: self._code_of(each.children)
            for each in file.statements
            if each.kind == "function"
        }
        called = {each: set(_CALLED.findall(body)) for each, body in bodies.items()}
        found = {each for each, body in bodies.items() if _EFFECT.search(body)}
        while found := found | {
            each for each in called.keys() - self._functions if called[each] & self._names
        }:
            self._functions |= found
            self._names |= {each.name.rpartition(".")[2].encode() for each in found}
            found = set()
        loose = [each for each in file.statements if not each.name and not each.function]
        self.in_file = bool(self._functions or _EFFECT.search(self._code_of(loose)))

    def surround(self, statement: Statement) -> bool:
        """Whether the statement is part of such code. Outside functions, it may feed any of it."""
        outer = statement
        while outer.function:
            outer = outer.function
        return outer in self._functions if outer.kind == "function" else self.in_file

    def _code_of(self, statements: list[Statement]) -> bytes:
        return b"\n".join(self._file.code_of(each.node) for each in statements)

    def _imported_by(self, statement: Statement) -> set[bytes]:
        if statement.type not in IMPORTS and b"require(" not in statement.text:
            return set()
        code = self._file.code_of(statement.node)
        words = set(_WORD.findall(code))
        if _EFFECTFUL_MODULE.search(code):
            return words - {b"import", b"require", b"const", b"from", b"as"}
        return words & _EFFECTFUL_NAMES
