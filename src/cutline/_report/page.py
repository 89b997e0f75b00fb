"""The report: one HTML page that needs nothing else."""

from collections.abc import Mapping, Sequence
from typing import Any

import jinja2
from markupsafe import Markup

from cutline._analysis.evaluation import Evaluation
from cutline._markup import printable
from cutline._report import outcomes, svg
from cutline._report.chart import Heatmap
from cutline._report.decisions import guarantee_texts
from cutline._report.forwarding import forwardable
from cutline._report.methods import methods
from cutline._report.names import abbreviated
from cutline._report.sections import sections
from cutline._report.words import some_names

_MOST_WARNINGS = 30


def page(findings: Evaluation, files: Sequence[str]) -> str:
    findings = forwardable(findings)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("cutline._report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.globals |= {"svg": svg, "abbreviated": abbreviated}
    environment.tests["heatmap"] = lambda chart: isinstance(chart, Heatmap)
    found, (lead, cards) = sections(findings), outcomes.outcome(findings)
    sliders = (b.content for each in found for b in each.blocks if b.kind == "explorer")
    options = {"cutline": findings.version, "data": list(files), **findings.options}
    return environment.get_template("page.html").render(
        result=findings,
        headline=outcomes.headline(findings),
        guarantee=guarantee_texts(findings),
        lead=lead,
        cards=cards,
        meaning=outcomes.meanings([findings.verdict.metric]),
        most_warnings=_MOST_WARNINGS,
        sections=found,
        explorer=next(sliders, None),
        methods=methods(findings),
        options={name: _option(value) for name, value in options.items() if value != []},
    )


def _option(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key}: {_option(each)}" for key, each in value.items())
    if isinstance(value, list | tuple):
        return some_names(list(map(_option, value)), 30)
    return "missing" if value is None else str(value)
