"""The five tools as agents see them: each model checks a call's arguments and gives the tool's schema."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from .answers import FileFailure

Place = Annotated[str, Field(max_length=4096, description="Relative to the project folder.")]
Glob = Annotated[str, Field(max_length=200, description='Only the files that match, such as "*.verse".')]
Version = Annotated[str, Field(description="The version that fs_read or your last change gave.")]


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class List(Arguments):
    """List a folder of the project, with the size of each file."""

    path: Place = "."
    recursive: Annotated[bool, Field(description="Also list what its folders hold.")] = False
    glob: Glob = "*"


class Search(Arguments):
    """Find the lines that hold a text, in the project's text files."""

    query: Annotated[str, Field(min_length=1, max_length=1000, description="Plain text, not a pattern.")]
    path: Place = "."
    glob: Glob = "*"
    case_sensitive: bool = False


class Read(Arguments):
    """Read a text file or look at an image. Gives the file's version, which you need to change it."""

    path: Place
    offset: Annotated[int, Field(ge=0, description="The first line to read, counted from 1.")] = 1
    limit: Annotated[int, Field(ge=1, description="How many lines at most.")] = 2000


class Edit(Arguments):
    """Replace a passage of a text file. Read the file first, and pass its version."""

    path: Place
    old_text: Annotated[str, Field(min_length=1, description="The exact passage, which must occur once.")]
    new_text: str
    version: Version = ""
    replace_all: Annotated[bool, Field(description="Replace every occurrence.")] = False


class Write(Arguments):
    """Create a text file, or replace all of one. To replace one, read all of it and pass its version."""

    path: Place
    content: str
    version: Version = ""


Call = List | Search | Read | Edit | Write
TOOLS: dict[str, type[Call]] = {
    "fs_list": List,
    "fs_search": Search,
    "fs_read": Read,
    "fs_edit": Edit,
    "fs_write": Write,
}


def definition(name: str) -> dict[str, Any]:
    schema = TOOLS[name].model_json_schema()
    for part in (schema, *schema["properties"].values()):
        del part["title"]
    reads = TOOLS[name] not in (Edit, Write)
    return {
        "name": name,
        "description": schema.pop("description"),
        "inputSchema": schema,
        "annotations": {"readOnlyHint": reads, "destructiveHint": not reads, "openWorldHint": False},
    }


def parse(tool: str, arguments: Mapping[str, Any]) -> Call:
    if tool not in TOOLS:
        raise FileFailure(f"There is no {tool}. The file tools are {', '.join(TOOLS)}.")
    try:
        # Models send null for an argument that they mean to leave out.
        return TOOLS[tool].model_validate(
            {key: value for key, value in arguments.items() if value is not None}
        )
    except ValidationError as error:
        faults = "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:5])
        raise FileFailure(f"{faults}. {tool} takes {', '.join(TOOLS[tool].model_fields)}.") from None
