"""Each old line is run on the installed libraries, migrated by the error that it raises, and run again."""

import pytest

START = """
import io, numpy as np, pandas as pd, torch
from torch.optim.lr_scheduler import ReduceLROnPlateau
df = pd.DataFrame({"a": [1.0, None]})
"""


@pytest.mark.parametrize(
    ("old", "result"),
    [
        ("x = np.zeros(1, dtype=np.float).tolist()", [0.0]),
        ("x = -np.Inf", float("-inf")),
        ("x = df.applymap(str).a.tolist()", ["1.0", "nan"]),
        ("x = [name for name, _ in df.iteritems()]", ["a"]),
        ("x = []\nx.append(0)\nx += df.append({'a': 3}, ignore_index=True).a[2:].tolist()", [0, 3]),
        ("x = len(df.append(df).append([{'a': 1}, {'a': 2}]))", 6),
        ("x = pd.read_csv(io.StringIO('a\\n1\\n2,3'), error_bad_lines=False, warn_bad_lines=True).a.tolist()", [1]),
        ("x = pd.read_csv(io.StringIO('a, b\\nc\\td'), delimiter='\\n', names=['t']).t.tolist()", ["a, b", "c\td"]),
        ("x = df.fillna(method='ffill').a.tolist()", [1, 1]),
        ("x = ReduceLROnPlateau(torch.optim.SGD([torch.ones(1)]), verbose=True, patience=3).patience", 3),
    ],
)
@pytest.mark.filterwarnings("ignore:Skipping line")
def test_the_migrated_line_gives_the_old_result(migrated, old, result):
    with pytest.raises((AttributeError, TypeError, ValueError)) as raised:
        exec(START + old, {})
    names = {}
    exec(migrated(START + old, str(raised.value)).project.texts["train.py"], names)
    assert names["x"] == result
    assert migrated(START + old, "KeyError: 'text'").steps == ()


def test_packaging_is_imported_without_setuptools(migrated):
    old = "from pkg_resources import packaging\nx = packaging.version.parse('2.1').major"
    migration, names = migrated(old, "No module named 'pkg_resources'"), {}
    exec(migration.project.texts["train.py"], names)
    assert (names["x"], migration.steps[0].update.bound) == (2, "setuptools<70")
