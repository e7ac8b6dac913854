"""The public API: its docstrings, their examples, and the page that is generated from them."""

import doctest
import inspect
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import make_reference
import pytest
from make_reference import entries, sections

PUBLIC = {
    member: f"{package}.{name}"
    for package, name, member in make_reference.public_names()
    if callable(member)
}
ERRORS = [each for each in PUBLIC if inspect.isclass(each) and issubclass(each, Exception)]
CALLABLES = [each for each in PUBLIC if each not in ERRORS]


def examples(member):
    return doctest.DocTestParser().get_doctest(member.__doc__ or "", {}, PUBLIC[member], None, 0)


@pytest.mark.parametrize("package", make_reference.PACKAGES)
def test_each_public_package_lists_its_names(package):
    module = import_module(package)
    assert module.__all__
    assert not any(inspect.ismodule(getattr(module, name)) for name in module.__all__)


@pytest.mark.parametrize("error", ERRORS, ids=PUBLIC.get)
def test_an_error_says_what_it_is_for(error):
    assert sections(error)[""]


@pytest.mark.parametrize("member", CALLABLES, ids=PUBLIC.get)
def test_a_docstring_has_parameters_returns_and_an_example(member):
    found, signature = sections(member), inspect.signature(member)
    listed = found.get("Parameters") or found.get("Attributes", "")
    named = [name.lstrip("*") for names, _, _ in entries(listed) for name in names]
    assert found[""]
    assert sorted(named) == sorted(signature.parameters)
    if inspect.isfunction(member):
        returns = signature.return_annotation is not None
        assert bool(found.get("Returns") or found.get("Yields")) == returns
    assert ">>>" in found.get("Examples", "")
    assert any(each.want or each.source.startswith("assert") for each in examples(member).examples)


@pytest.mark.parametrize("member", [m for m in PUBLIC if examples(m).examples], ids=PUBLIC.get)
def test_an_example_does_what_it_shows(member, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "torch", None)
    report = []
    result = doctest.DocTestRunner(verbose=False).run(examples(member), out=report.append)
    assert not result.failed, "".join(report)


@pytest.mark.parametrize(
    ("packages", "unneeded"),
    [
        ("report", "scipy skimage matplotlib jinja2 numba"),
        ("simulate filters averaging deconvolve metrics", "matplotlib jinja2 numba"),
    ],
)
def test_packages_load_slow_libraries_only_when_used(packages, unneeded):
    imports = "".join(f"import unspeckle.{name}; " for name in packages.split())
    script = f"{imports}import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not set(unneeded.split()) & set(loaded)


def test_the_page_is_up_to_date():
    assert make_reference.PAGE.read_text("utf-8") == make_reference.reference(), (
        "docs/reference.md is stale; run make reference"
    )


def test_the_page_is_the_same_everywhere(tmp_path, monkeypatch):
    page = make_reference.reference()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "30")
    assert make_reference.reference() == page
    assert str(Path(__file__).parents[2] / "src") not in page
    assert not re.search(r" at 0x|(Posix|Windows)Path", page)
