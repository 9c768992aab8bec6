"""A program as files that run without glassrl."""

import warnings
from pathlib import Path
from typing import Any

from numpy.typing import DTypeLike
lazy import jinja2  # Training never needs it.

from glassrl.agents.common.export.c_writer import DEFAULT_PREFIX, CWriter, create_constant_names
from glassrl.agents.common.export.writers import CodeWriter, PythonWriter
from glassrl.agents.common.persistence.storage import write_file_atomically
from glassrl.agents.common.policy import ReadablePolicy

#: Identifies a header that a later export may overwrite.
HEADER_MARKER = "The interface of a policy exported by glassrl."


def export_policy(
    policy: ReadablePolicy, path: Path, dtype: DTypeLike | None, symbol_prefix: str | None
) -> None:
    """Write the policy's program to a ``.py`` or ``.txt`` file, or a ``.c`` file and its header."""
    suffix = path.suffix.lower()
    if suffix not in (".py", ".c", ".txt"):
        raise ValueError(
            f"Can't export to a {suffix!r} file: the name must end in .py, .c or .txt."
        )
    if suffix == ".c":
        prefix = DEFAULT_PREFIX if symbol_prefix is None else symbol_prefix
        _export_c(policy, path, CWriter("float64" if dtype is None else dtype, prefix))
    elif dtype is not None or symbol_prefix is not None:
        raise ValueError(f"dtype and symbol_prefix apply only to a .c file, not to {path.name!r}.")
    elif suffix == ".py":
        context = _create_context(policy, PythonWriter())
        write_file_atomically(path, _render_template("policy.py", context))
    else:
        text = f"{policy.get_exported_header().format()}{policy.program}\n"
        write_file_atomically(path, text.encode())


def _export_c(policy: ReadablePolicy, path: Path, code: CWriter) -> None:
    actions, context = policy.actions, _create_context(policy, code)
    largest_action = max(-actions.low.min(), actions.high.max())
    if code.is_single_precision and actions.integer and largest_action > 2 * code.integer_threshold:
        raise ValueError(f"float32 can't hold each action of {actions.space}. Use dtype='float64'.")
    context |= {
        "marker": HEADER_MARKER,
        "prefix": code.prefix,
        "PREFIX": code.prefix.upper(),
        "State": code.state_type,
        "real": code.float_type,
        "feature_constants": create_constant_names(policy.inputs.features.names),
        "action_constants": create_constant_names(actions.names),
        "actions": actions,
    }
    source, header = (_render_template(name, context) for name in ("policy.c", "policy.h"))
    write_file_atomically(path, source)
    header_path = path.with_suffix(".h")
    if header_path.exists() and HEADER_MARKER.encode() not in header_path.read_bytes():
        message = f"{header_path} wasn't exported by glassrl, so it is left unchanged."
        warnings.warn(message, stacklevel=4)
    else:
        write_file_atomically(header_path, header)


def _create_context(policy: ReadablePolicy, code: CodeWriter) -> dict[str, Any]:
    """Write the program to ``code``, and return the variables that all templates use."""
    program, inputs, actions = policy.program, policy.inputs, policy.actions
    feature_count = len(inputs.features)
    if inputs.table is not None:
        decoded = code.table("DECODED", inputs.table)
        code.declare_array("x", feature_count)
        with code.count("feature", feature_count):
            row = code.truncate("observation[0]")
            code.assign("x[feature]", f"{decoded}[{row} * {feature_count} + feature]")
        code.mark_as_used("x")
    program.write_code(code)

    comments = ["The program:", *(f"    {line}" for line in str(program).split("\n")), "Features:"]
    comments += [f"    x[{index}]  {name}" for index, name in enumerate(inputs.features.names)]
    comments += ["Actions:", *(f"    {line}" for line in actions.describe())]
    return {
        "code": code,
        "comments": map(code.as_comment, comments),
        "keys": ascii(inputs.dict_keys) if inputs.dict_keys else None,
        "input": "x" if inputs.table is None else "observation",
        "input_count": feature_count if inputs.table is None else 1,
        "component_count": len(actions),
        "table_length": None if inputs.table is None else len(inputs.table),
        "integer": actions.integer,
        "offsets": actions.offsets.tolist() if actions.discrete else None,
        "lows": actions.low.tolist(),
        "safe_action": actions.default.tolist(),
        "shape": actions.shape,
    }


def _render_template(name: str, context: dict[str, Any]) -> bytes:
    loader = jinja2.FileSystemLoader(Path(__file__).parent / "templates")
    templates = jinja2.Environment(loader=loader, trim_blocks=True, keep_trailing_newline=True)
    return templates.get_template(f"{name}.jinja").render(context).encode()
