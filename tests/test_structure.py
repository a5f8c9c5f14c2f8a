"""Rules of the package's design that no other test would notice."""

import ast
import re
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import numpy as np
import pytest

import bayesdecide
from bayesdecide import PluginDiscriminant, read_table

ROOT = Path(bayesdecide.__file__).parent
MODULES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): list(
        ast.walk(ast.parse(path.read_text(encoding="utf-8")))
    )
    for path in ROOT.rglob("*.py")
}


def test_there_is_no_import_cycle():
    imports = {name: {n.module for n in nodes if isinstance(n, ast.ImportFrom)} for name, nodes in MODULES.items()}
    assert set(TopologicalSorter(imports).static_order()) >= set(MODULES)


def test_no_two_classes_share_a_name():
    names = Counter(node.name for nodes in MODULES.values() for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


@pytest.mark.parametrize("name", [name for name in bayesdecide.__all__ if name.endswith("Discriminant")])
def test_an_estimator_has_at_most_two_ancestors_here(name):
    assert sum(each.__module__.startswith("bayesdecide") for each in getattr(bayesdecide, name).__mro__[1:]) <= 2


def test_only_the_command_line_spells_out_flags():
    for name, nodes in MODULES.items():
        texts = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
        assert name.startswith("bayesdecide.cli") or not re.search(r"--[a-z]", " ".join(texts)), name


def test_remedies_name_python_arguments(tmp_path):
    (tmp_path / "table.csv").write_text("a;b\n1,234;x\n2,345;y\n")
    with pytest.raises(ValueError, match=r'decimal="\." or decimal=","'):
        read_table(tmp_path / "table.csv")
    with pytest.raises(ValueError, match='covariance="shared", or ConjugateDiscriminant'):
        PluginDiscriminant("separate").fit(np.random.default_rng(0).normal(size=(8, 4)), [0, 1] * 4)
