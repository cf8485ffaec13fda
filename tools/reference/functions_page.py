"""Prints docs/functions.md, from the XML that Doxygen makes of the public headers.

Usage: functions_page.py XML_FOLDER
"""

import re
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

INTRODUCTION = """# Functions

Every public function, class and option in the namespace `symgrad`, with the first sentence of its comment.
`./run reference` makes this page from the headers, and the whole contracts in `build/reference`.

- An `Input` is [any operand](graphs.md#ops). A parameter of a `detail` type takes what its name says: an axis, a count.
- Options go by name, in the order shown: `reduce_sum(x, {.axes = {0}})`.
- A last parameter for the caller's line is left out, and so are the members that copy, move and destroy."""

# A header belongs to the section with the longest prefix of its path.
SECTIONS = {
    "autodiff/tensor": "Tensors",
    "xtensor.hpp": "Tensors",
    "autodiff/graph": "Graphs",
    "autodiff/runtime": "Sessions",
    "autodiff/cpu": "Sessions",
    "ops/state": "Variables",
    "ops/elementwise": "Elementwise ops",
    "ops/special": "Special functions",
    "ops/array": "Shapes and parts",
    "ops/resample": "Resizing and padding",
    "ops/reduce": "Reductions",
    "ops/segment": "Reductions",
    "ops/order": "Sorting",
    "ops/random": "Random values and initializers",
    "ops/linalg": "Linear algebra",
    "ops/nn": "Networks",
    "layers": "Layers",
    "ops/control": "Loops and branches",
    "ops/scalar": "Scalar code",
    "eigen.hpp": "Scalar code",
    "gradients": "Gradients and transforms",
    "gradients/solvers": "Solvers",
    "optimizers": "Optimizers",
    "optimizers/data_parallel": "Data-parallel training",
    "mpi.hpp": "Data-parallel training",
    "autodiff/io": "Files and batches",
    "interop": "Other tools",
    "autodiff/debug": "The debugger",
    "autodiff/runtime/debug_options.hpp": "The debugger",
    "ops/custom": "Your own ops",
    **{
        f"autodiff/graph/{name}.hpp": "Your own ops"
        for name in ("attr", "extent", "infer_context", "op_def", "prepare_context", "signature", "task")
    },
}
WIDTH = 120


@dataclass
class Entry:
    """Declarations that share one comment."""

    header: str
    line: int
    declarations: list[str]
    summary: str
    methods: list[str] = field(default_factory=list)


def text_of(element: Element | None) -> str:
    """The text on one line, with code in backticks."""
    if element is None:
        return ""
    inner = (element.text or "") + "".join(text_of(child) + (child.tail or "") for child in element)
    return re.sub(r"\s+", " ", f"`{inner}`" if element.tag == "computeroutput" else inner)


def tidy(code: str) -> str:
    """Doxygen's spacing as the headers have it."""
    code = re.sub(r"<\s+", "<", re.sub(r"(?<=[\w>&*)])\s+>", ">", code))
    code = re.sub(r"(?<=[\w>]) ([&*]+)\s*", r"\1 ", code).replace("& >", "&>").replace("* >", "*>")
    return re.sub(r"([&*]) (?=[,).])", r"\1", code).strip()


def variable_of(element: Element, name_tag: str, value: str) -> str:
    code = tidy(f"{text_of(element.find('type'))} {text_of(element.find(name_tag))}")
    return code + text_of(element.find("array")) + (f" = {value}" if value else "")


def template_head_of(element: Element) -> str:
    parameters = [variable_of(each, "declname", "") for each in element.findall("templateparamlist/param")]
    # A parameter without a name, or a pack of references, only steers the choice between overloads.
    parameters = [each for each in parameters if " " in each and "&..." not in each]
    return f"template <{', '.join(parameters)}> " if parameters else ""


def function_of(member: Element, scope: str) -> str:
    parameters = [variable_of(each, "declname", text_of(each.find("defval"))) for each in member.findall("param")]
    parameters = [each for each in parameters if not each.endswith("Location::here()")]
    head = template_head_of(member) + ("static " if member.get("static") == "yes" else "")
    result = tidy(re.sub(r"\b(constexpr|friend)\b", "", text_of(member.find("type"))))
    name = scope + text_of(member.find("name"))
    signature = head + f"{result} {name}({', '.join(parameters)})".strip()
    return re.sub(r"\{([^{}]*), Location\(\)\}", r"\1", signature)


def field_of(member: Element, scope: str) -> str:
    value = text_of(member.find("initializer")).removeprefix("=").strip()
    code = variable_of(member, "name", "" if value == "{}" or "detail::" in value else value).removeprefix("constexpr ")
    return template_head_of(member) + re.sub(rf"\b(?={text_of(member.find('name'))}\b)", scope, code, count=1)


def declaration_of(member: Element, scope: str) -> str:
    name = scope + text_of(member.find("name"))
    if member.get("kind") == "enum":
        return f"enum class {name} {{{', '.join(text_of(each) for each in member.findall('enumvalue/name'))}}}"
    if member.get("kind") == "typedef":
        return f"using {name} = {tidy(text_of(member.find('type')))}"
    return field_of(member, scope) if member.get("kind") == "variable" else function_of(member, scope)


def is_listed(member: Element, owner: str) -> bool:
    """False for what is private or deleted, and for the members that copy, move or destroy `owner`."""
    name = text_of(member.find("name"))
    owner = owner.split("::")[-1]
    types = [tidy(text_of(each)) for each in member.findall("param/type")]
    copies = name == owner and types in ([f"const {owner}&"], [f"{owner}&&"])
    is_hidden = member.get("prot") == "private" or text_of(member.find("argsstring")).endswith("=delete")
    is_friend_class = member.get("kind") == "friend" and not types
    return not (copies or is_hidden or is_friend_class or name.startswith("~") or name == "operator=")


def place_of(element: Element) -> tuple[str, int]:
    place = element.find("location")
    assert place is not None
    return place.get("file", ""), int(place.get("line", 0))


def entry_of(element: Element, declaration: str) -> Entry:
    # Doxygen gives the members of a group no brief description.
    comment = text_of(element.find("briefdescription")).strip() or text_of(element.find("detaileddescription")).strip()
    return Entry(*place_of(element), [declaration], re.split(r"(?<=\.) (?=[A-Z`])", comment)[0])


def merged(entries: list[Entry]) -> list[Entry]:
    """In the order of the headers, with neighbours that share a comment as one entry."""
    result: list[Entry] = []
    for entry in sorted(entries, key=lambda each: (each.header, each.line, each.declarations)):
        if result and (result[-1].header, result[-1].summary) == (entry.header, entry.summary) and not entry.methods:
            result[-1].declarations += entry.declarations
        else:
            result.append(entry)
    return result


def entries_of(compound: Element) -> list[Entry]:
    name = text_of(compound.find("compoundname")).removeprefix("symgrad").removeprefix("::")
    members = sorted((each for each in compound.iter("memberdef") if is_listed(each, name)), key=place_of)
    if compound.get("kind") == "namespace":
        return [entry_of(each, declaration_of(each, name + "::" if name else "")) for each in members]
    bases = [text_of(each).removeprefix("symgrad::") for each in compound.findall("basecompoundref")]
    bases = [tidy(each) for each in bases if "detail::" not in each]
    fields = [declaration_of(each, "") for each in members if each.get("kind") == "variable"]
    declaration = template_head_of(compound) + f"{compound.get('kind')} {tidy(name)}"
    declaration += f" : {', '.join(bases)}" if bases else ""
    entry = entry_of(compound, declaration + (f" {{{'; '.join(fields)}}}" if fields else ""))
    for member in members:
        if member.get("kind") != "variable":
            access = "protected " if member.get("prot") == "protected" else ""
            entry.methods.append(access + declaration_of(member, ""))
    return [entry]


def item_of(indent: str, declarations: list[str], summary: str = "") -> Iterator[str]:
    text = ", ".join(f"`{each}`" for each in declarations) + (f": {summary}" if summary else "")
    # A line must not start with what Markdown takes for a list, a heading or a quotation.
    text = re.sub(r" (?=([-+*>#]|\d+[.)]) )", "\0", text)
    lines = textwrap.wrap(text, WIDTH - len(indent) - 2, break_long_words=False, break_on_hyphens=False)
    for number, line in enumerate(lines):
        yield indent + ("  " if number else "- ") + line.replace("\0", " ")


def section_of(header: str) -> str:
    prefixes = [prefix for prefix in SECTIONS if header.startswith(prefix)]
    if not prefixes:
        sys.exit(f"{header} needs a section in {__file__}")
    return SECTIONS[max(prefixes, key=len)]


def main(folder: Path) -> None:
    entries: list[Entry] = []
    for pattern in ("namespacesymgrad*.xml", "classsymgrad*.xml", "structsymgrad*.xml"):
        for path in folder.glob(pattern):
            for compound in ElementTree.parse(path).findall("compounddef"):
                entries += entries_of(compound) if compound.get("prot") != "private" else []
    sections: dict[str, list[str]] = {title: [] for title in SECTIONS.values()}
    for entry in merged(entries):
        lines = sections[section_of(entry.header)]
        lines += item_of("", entry.declarations, entry.summary)
        lines += item_of("  ", entry.methods)
    print(INTRODUCTION)
    for title, lines in sections.items():
        print(f"\n## {title}\n", *lines, sep="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
