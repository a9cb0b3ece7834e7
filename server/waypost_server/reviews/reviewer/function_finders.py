"""Finds the functions of a file: by its grammar where there is one, and else by its layout."""

import re
from functools import cache, partial
from pathlib import PurePosixPath

import tree_sitter

from waypost_server.llm.diff_context import MAX_FUNCTION_LINES, FunctionFinder, indent_of, lines_of
from waypost_server.reviews.integrity.languages import language_of, parser_for
from waypost_server.reviews.integrity.languages.base import Language
from waypost_server.reviews.proof.grammars import grammar_of, text_of

_ANONYMOUS = {
    "javascript": "[(arrow_function) (function_expression)] @function",
    "go": "(func_literal) @function",
    "rust": "(closure_expression) @function",
    "java": "[(lambda_expression) (static_initializer)] @function",
}
# Their callbacks hold tests as a class holds methods.
_GROUP_OF_TESTS = re.compile(rb"(?:test\.)?(?:[dD]escribe|[cC]ontext|suite)\b")

_OTHER_CODE = re.compile(
    r"\.(?:[ch](?:c|h|pp|xx)?|cs|cu|dart|exs?|gd|groovy|jl|kts?|lua|mm?|nim|php|p[lm]|ps1|py[ix]|r"
    r"|rake|rb|scala|(?:ba|z)?sh|sol|svelte|swift|vue|zig)",
    re.IGNORECASE,
)
_NO_FUNCTION = re.compile(
    r"\W*(?:if|else|elif|elsif|unless|for|foreach|while|until|do|switch|case|when|try|catch|return"
    r"|describe|context)\b|(?:\w+ )*(?:class|struct|enum|interface|namespace|module|object)"
    r" [\w.:]+(?:$|[(<:{]| +(?:[(<:{]|extends|implements))"
)
_FUNCTION = re.compile(r"(?:\w+ )*(?:defp?|fn|func?|function|sub)\b|it ['\"]|[^=(]*\w ?\(")
_COMMENT_OR_DIRECTIVE = ("#", "//", "/*", "*", "--")
_CONTINUES = re.compile(r"\{|\)|(?:rescue|ensure)\b|\w+:$")
_ENDS = re.compile(r"\}|end\b")
_MAX_HEADER_CHARS = 300


def finder_for(path: str) -> FunctionFinder | None:
    """Returns None for a file that is not code."""
    if language_of(path):
        return partial(_by_grammar, path)
    return _by_layout if _OTHER_CODE.fullmatch(PurePosixPath(path).suffix) else None


def _by_grammar(path: str, text: str) -> list[range]:
    language = language_of(path)
    assert language
    root = parser_for(language).parse(text.encode()).root_node
    return [
        range(node.start_point[0] + 1, node.end_point[0] + 1 + bool(node.end_point[1]))
        for query in _queries(language)
        for node in tree_sitter.QueryCursor(query).captures(root).get("function", ())
        if not _is_group_of_tests(node)
    ]


@cache
def _queries(language: Language) -> list[tree_sitter.Query]:
    grammar, tree_language = grammar_of(language), parser_for(language).language
    assert tree_language
    anonymous = _ANONYMOUS.get(grammar.name)
    return [grammar.query, *([tree_sitter.Query(tree_language, anonymous)] if anonymous else [])]


def _is_group_of_tests(function: tree_sitter.Node) -> bool:
    call = function.parent and function.parent.parent
    return bool(call and _GROUP_OF_TESTS.match(text_of(call.child_by_field_name("function"))))


def _by_layout(text: str) -> list[range]:
    """Takes for a function a line that reads like the head of one, with what is indented below."""
    code = [
        (number, indent_of(line), words[:_MAX_HEADER_CHARS])
        for number, line in enumerate(lines_of(text), 1)
        if (words := line.strip()) and not words.startswith(_COMMENT_OR_DIRECTIVE)
    ]
    functions = []
    for at, (first, depth, head) in enumerate(code):
        if _NO_FUNCTION.match(head) or not _FUNCTION.match(head):
            continue
        last = first
        for number, indent, words in code[at + 1 : at + 1 + MAX_FUNCTION_LINES]:
            if indent <= depth and not _CONTINUES.match(words):
                last = number if indent == depth and _ENDS.match(words) else last
                break
            last = number
        if last > first:
            functions.append(range(first, last + 1))
    return functions
