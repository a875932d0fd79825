"""The programming languages that Confer knows. Each is one row of `LANGUAGES`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Language:
    """A language's files, and what its tree-sitter grammar calls their definitions. Lists are split at spaces.

    One without a grammar is still source code, and is cut into paragraphs.
    """

    endings: str
    family: str  # files of one family can call each other
    grammar: str = ""  # `name` for the wheel tree-sitter-name, or `name:function` if it holds several
    functions: str = ""
    literals: str = ""  # functions that take their name from what they are assigned to
    types: str = ""
    values: str = ""  # constants and variables
    constructors: str = ""  # the methods that are called by their type's name
    comments: str = "// /* *"  # how a line of a comment begins
    shares_folder: bool = False  # whether a folder's files see each other without naming each other


def _ecmascript(endings: str, grammar: str) -> Language:
    return Language(
        endings,
        "js",
        grammar,
        functions="function_declaration generator_function_declaration method_definition",
        literals="arrow_function function_expression generator_function",
        types="class_declaration abstract_class_declaration interface_declaration enum_declaration"
        " type_alias_declaration",
        values="variable_declarator",
        constructors="constructor",
    )


def _c(endings: str, grammar: str) -> Language:
    return Language(
        endings,
        "c",
        grammar,
        functions="function_definition preproc_function_def",
        types="type_definition class_specifier struct_specifier enum_specifier union_specifier",
        values="preproc_def",
        shares_folder=True,
    )


LANGUAGES = (
    Language(
        "py pyi",
        "py",
        "python",
        functions="function_definition",
        types="class_definition",
        values="assignment",
        constructors="__init__ __new__",
        comments="#",
    ),
    _ecmascript("js jsx mjs cjs", "javascript"),
    _ecmascript("ts mts cts", "typescript:language_typescript"),
    _ecmascript("tsx", "typescript:language_tsx"),
    _c("c", "c"),
    _c("h cc cpp cxx hh hpp hxx cu", "cpp"),
    Language(
        "go",
        "go",
        "go",
        functions="function_declaration method_declaration",
        literals="func_literal",
        types="type_spec",
        values="const_spec var_spec",
        shares_folder=True,
    ),
    Language(
        "rs",
        "rs",
        "rust",
        functions="function_item macro_definition",
        types="struct_item enum_item trait_item impl_item type_item",
        values="const_item static_item",
    ),
    Language(
        "java",
        "java",
        "java",
        functions="method_declaration constructor_declaration",
        types="class_declaration interface_declaration enum_declaration record_declaration",
        values="variable_declarator",
        shares_folder=True,
    ),
    Language(
        "kt kts",
        "java",
        "kotlin",
        functions="function_declaration secondary_constructor",
        types="class_declaration object_declaration type_alias",
        values="variable_declaration",
        shares_folder=True,
    ),
    Language(
        "scala",
        "java",
        "scala",
        functions="function_definition function_declaration",
        types="class_definition object_definition trait_definition enum_definition type_definition",
        values="val_definition var_definition",
        shares_folder=True,
    ),
    Language(
        "cs",
        "cs",
        "c_sharp",
        functions="method_declaration constructor_declaration destructor_declaration operator_declaration"
        " local_function_statement",
        types="class_declaration struct_declaration interface_declaration enum_declaration record_declaration"
        " delegate_declaration",
        values="variable_declarator property_declaration",
        shares_folder=True,
    ),
    Language(
        "swift",
        "swift",
        "swift",
        functions="function_declaration protocol_function_declaration init_declaration deinit_declaration",
        types="class_declaration protocol_declaration typealias_declaration",
        values="property_declaration",
        constructors="init",
        shares_folder=True,
    ),
    Language(
        "rb rake",
        "rb",
        "ruby",
        functions="method singleton_method",
        types="class module",
        values="assignment",
        constructors="initialize",
        comments="#",
    ),
    Language(
        "php",
        "php",
        "php:language_php",
        functions="function_definition method_declaration",
        types="class_declaration interface_declaration trait_declaration enum_declaration",
        values="const_element",
        constructors="__construct",
        shares_folder=True,
    ),
    Language(
        "sh bash zsh",
        "sh",
        "bash",
        functions="function_definition",
        values="variable_assignment",
        comments="#",
        shares_folder=True,
    ),
    Language("pyx pxd", "py", comments="#"),
    Language("vue svelte astro", "js"),
    Language("m mm", "c", shares_folder=True),
    Language("groovy", "java", shares_folder=True),
    Language("clj", "java", comments=";"),
    Language("fs vb", "cs", comments="// '", shares_folder=True),
    Language("erb", "rb", comments="<%#"),
    Language("ps1", "sh", comments="#"),
    Language("dart", "dart"),
    Language("zig", "zig"),
    Language("sol", "sol"),
    Language("lua", "lua", comments="--"),
    Language("hs", "hs", comments="--"),
    Language("sql", "sql", comments="--"),
    Language("ex exs erl", "ex", comments="# %"),
    Language("ml mli", "ml", comments="(*"),
    Language("jl", "jl", comments="#"),
    Language("r", "r", comments="#"),
    Language("pl pm", "pl", comments="#"),
    Language("tf", "tf", comments="# //"),
    Language("nim", "nim", comments="#"),
    Language("f f90", "f", comments="!"),
)
_BY_ENDING = {ending: language for language in LANGUAGES for ending in language.endings.split()}


def language_of(path: str) -> Language | None:
    """The language of a source file, or None for any other file."""
    return _BY_ENDING.get(path.rpartition(".")[2].lower()) if "." in path else None
