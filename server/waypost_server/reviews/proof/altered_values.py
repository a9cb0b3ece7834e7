"""The edits that make an expression give another value of the same type.

Python, JavaScript and Go look at the value as the code runs, and log `altered` if they could alter
it. Rust and Java go by the type that the function declares.
"""

import re

from tree_sitter import Node

from waypost_server.reviews.proof import probes, stubs
from waypost_server.reviews.proof.grammars import child, text_of
from waypost_server.reviews.proof.probes import Edit, around
from waypost_server.reviews.proof.statements import SourceFile

UNTYPED = ("python", "javascript")

Alteration = tuple[list[Edit], bool]
"""The edits, and whether the code will log their effect."""

_JAVASCRIPT = b"""
;function __waypost_alter__(value, depth = 0) {
  const deeper = (each) => __waypost_alter__(each, depth + 1);
  const next = (c) => ({ 9: "0", z: "a", Z: "A" })[c] || String.fromCharCode(c.charCodeAt(0) + 1);
  const kind = Object.prototype.toString.call(value).slice(8, -1);
  const prototype = kind === "Object" && Object.getPrototypeOf(value);
  if (kind === "Promise") return value.then(deeper);
  if (depth > 3) return value;
  if (kind === "Array") return value.map(deeper);
  if (kind === "Set") return new Set(Array.from(value).map(deeper));
  if (kind === "Map") return new Map(Array.from(value).map(([key, each]) => [key, deeper(each)]));
  if (prototype && !Object.getPrototypeOf(prototype)) {
    return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, deeper(each)]));
  }
  const altered = kind === "Boolean" ? !value
    : kind === "Number" ? (value < 0 ? value - 1 : value + 1)
    : kind === "BigInt" ? value + BigInt(1)
    : kind === "String" ? value.replace(/[a-z0-9]/gi, next)
    : kind === "Date" ? new Date(value.getTime() + 864e5)
    : value;
  if (!Object.is(altered, value) && !__waypost_alter__.logged) {
    __waypost_alter__.logged = true;
    const { process } = globalThis;
    const fs = process.getBuiltinModule ? process.getBuiltinModule("fs") : eval("require")("fs");
    fs.appendFileSync(\0log\0, "altered\\t\\n");
  }
  return altered;
}
"""
_GO = b"""
func waypostAlter(value waypostreflect.Value, depth int) {
	if depth > 3 || !value.CanSet() {
		return
	}
	switch kind := value.Kind(); {
	case kind == waypostreflect.Bool:
		value.SetBool(!value.Bool())
	case kind >= waypostreflect.Int && kind <= waypostreflect.Int64:
		value.SetInt(value.Int() + 1 + 2*(value.Int()>>63))
	case kind >= waypostreflect.Uint && kind <= waypostreflect.Uint64:
		value.SetUint(value.Uint() + 1)
	case kind == waypostreflect.Float32 || kind == waypostreflect.Float64:
		value.SetFloat(value.Float() + 1)
	case kind == waypostreflect.String:
		text := []byte(value.String())
		if len(text) == 0 {
			return
		}
		for i, c := range text {
			if c >= '0' && c < '9' || c|32 >= 'a' && c|32 < 'z' {
				text[i]++
			}
		}
		if string(text) == value.String() {
			text = append(text, 'x')
		}
		value.SetString(string(text))
	default:
		waypostAlterParts(value, depth+1)
		return
	}
	waypostOnce.Do(func() {
		log, _ := waypostos.OpenFile(\0log\0, waypostos.O_WRONLY|waypostos.O_APPEND, 0)
		log.WriteString("altered\\t\\n")
		log.Close()
	})
}

var waypostOnce waypostsync.Once

func waypostAlterParts(value waypostreflect.Value, depth int) {
	copyOf := func(part waypostreflect.Value) waypostreflect.Value {
		altered := waypostreflect.New(part.Type()).Elem()
		altered.Set(part)
		waypostAlter(altered, depth)
		return altered
	}
	switch kind := value.Kind(); {
	case kind == waypostreflect.Struct:
		for i := 0; i < value.NumField(); i++ {
			waypostAlter(value.Field(i), depth)
		}
	case kind == waypostreflect.Ptr && !value.IsNil():
		waypostAlter(value.Elem(), depth)
	case kind == waypostreflect.Slice && value.Len() > 0:
		altered := waypostreflect.MakeSlice(value.Type(), 0, value.Len())
		for i := 0; i < value.Len(); i++ {
			altered = waypostreflect.Append(altered, copyOf(value.Index(i)))
		}
		value.Set(altered)
	case kind == waypostreflect.Map && value.Len() > 0:
		altered := waypostreflect.MakeMap(value.Type())
		for _, key := range value.MapKeys() {
			altered.SetMapIndex(key, copyOf(value.MapIndex(key)))
		}
		value.Set(altered)
	}
}
"""
_GO_IMPORTS = b'; import (waypostos "os"; waypostreflect "reflect"; waypostsync "sync")'
_GO_CALL = b"; waypostAlter(waypostreflect.ValueOf(&waypost).Elem(), 0); return }()"

_FUNCTIONS = ("function_declaration", "method_declaration", "func_literal", "function_item")
_CLOSURES = ("closure_expression", "lambda_expression")
_NO_VALUE = re.compile(rb"None|null|nil|undefined|self|this|NotImplemented|\[\]|\{\}|(?:Err)\(.*")
_UNALTERABLE = ("arrow_function", "function_expression", "lambda", "generator_expression", "yield")
_BY_TYPE = (
    (re.compile(rb"[iu](?:\d+|size)|int|long|Integer|Long"), b"((", b") + 1)"),
    (re.compile(rb"f32|f64"), b"((", b") + 1.0)"),
    (re.compile(rb"double|float|Double"), b"((", b") + 1)"),
    (re.compile(rb"bool|boolean|Boolean"), b"(!(", b"))"),
)
_REVERSED = {
    "rust": (b"{ let text: String = ", b"; text.chars().rev().collect::<String>() }"),
    "java": (b"new StringBuilder(", b").reverse().toString()"),
}
_RUST_WRAPPER = re.compile(rb"(?:[\w:]*Result|Option)<\s*(\w+)\s*[,>]")


def of_any(file: SourceFile, value: Node) -> Alteration | None:
    """Returns the alteration of a value whose type is not declared."""
    if file.language not in UNTYPED or value.type in _UNALTERABLE:
        return None
    if _NO_VALUE.fullmatch(text_of(value)):
        return None
    parts = _constructor_arguments(value) or _computed_values(value) or [value]
    edits = [edit for part in parts for edit in around(part, b"__waypost_alter__((", b"))")]
    if file.language == "javascript":
        return [*probes.javascript_edits(file, _JAVASCRIPT), *edits], True
    prelude = probes.python_prelude(probes.PYTHON_ALTERATIONS, b"__waypost_alter__")
    return [probes.insert(probes.prelude_offset(file), prelude, -1), *edits], True


def of_result(file: SourceFile, value: Node) -> Alteration | None:
    """Returns the alteration of a value that a function returns."""
    if file.language in UNTYPED:
        return of_any(file, value)
    function = value.parent
    while function and function.type not in (*_FUNCTIONS, *_CLOSURES):
        function = function.parent
    declared = function and child(function, "result", "return_type", "type")
    if not declared or _NO_VALUE.fullmatch(text_of(value)):
        return None
    if file.language == "go":
        return _of_go_result(file, value, declared)
    type = text_of(declared)
    if (wrapped := _RUST_WRAPPER.match(type)) and text_of(value).startswith((b"Ok(", b"Some(")):
        type, value = wrapped[1], next(iter(_arguments(value)), value)
    if type == b"String":
        return around(value, *_REVERSED[file.language]), False
    found = (around(value, *ends) for pattern, *ends in _BY_TYPE if pattern.fullmatch(type))
    return next(((edits, False) for edits in found), None)


def _of_go_result(file: SourceFile, values: Node, declared: Node) -> Alteration | None:
    results = declared.named_children if declared.type == "parameter_list" else [declared]
    types = [child(result, "type") or result for result in results]
    first, last = values.named_children[0], values.named_children[-1]
    reports_error = text_of(types[-1]) == b"error" and text_of(last) != b"nil"
    if reports_error or text_of(first) == b"nil" or (len(types) > 1 and first == last):
        return None
    edits = around(first, b"func() (waypost %s) { waypost = " % text_of(types[0]), _GO_CALL)
    return [*probes.go_edits(file, _GO_IMPORTS, _GO), *edits], True


def _constructor_arguments(value: Node) -> list[Node]:
    """Returns what an object is made from, since the object itself cannot be altered."""
    name = text_of(child(value, "function", "constructor")).rpartition(b".")[2]
    if not (name[:1].isupper() or name == b"cls") or name in (b"Promise", b"Map", b"Set", b"Date"):
        return []
    arguments = (each for each in _arguments(value) if not re.search("splat|spread", each.type))
    return [
        (each.type == "keyword_argument" and child(each, "value")) or each for each in arguments
    ]


def _computed_values(value: Node) -> list[Node]:
    """Returns the values of a dictionary that are not constants, if it also has some that are."""
    if value.type == "parenthesized_expression":
        value = value.named_children[0]
    pairs = value.named_children if value.type in ("dictionary", "object") else []
    values = [found for pair in pairs if pair.type == "pair" and (found := child(pair, "value"))]
    computed = [each for each in values if not stubs.is_constant(each)]
    return computed if computed != values else []


def _arguments(call: Node) -> list[Node]:
    found = child(call, "arguments")
    if not found or found.type not in ("arguments", "argument_list"):
        return []
    return [each for each in found.named_children if not each.type.endswith("comment")]
