"""Real values of real libraries come back as they were, and go on working."""

import pytest
from saving import crash, holds, missing, recover, run_all, undo, variables

from support import Workspace, needs

IMPORTS = """
import numpy as np, pandas as pd, polars as pl, pyarrow as pa, xarray as xr
import scipy.sparse, scipy.stats
import statsmodels.formula.api as smf, lightgbm, torch, matplotlib.pyplot as plt
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
X = np.random.rand(300, 4); y = (X[:, 0] > 0.5).astype(int)
"""
# Each makes some values, and an expression whose text must be the same after they came back.
VALUES = {
    "numpy": (
        """whole = np.asfortranarray(np.random.rand(200, 200))
row = whole[::-2, 3]; flipped = whole.T
days = np.arange('2026-01', '2026-03', dtype='M8[D]'); records = np.zeros(3, 'i4,U3')
empty = np.zeros((0, 2))
things = np.array([[], {}, None], object); masked = np.ma.masked_less(X, 0.5)
point = np.array(1.5)
frozen = np.random.rand(10**5); frozen.flags.writeable = False; rng = np.random.default_rng()
mapped = np.memmap('mapped', 'f8', 'w+', shape=(3,)); mapped[:] = 4; mapped.flush()""",
        """row.base is flipped.base is whole, row.tolist(), whole.flags.f_contiguous, days,
records, empty, things, masked.sum(), point, frozen.sum(), frozen.flags.writeable,
rng.bit_generator.state, mapped""",
    ),
    "pandas": (
        """df = pd.DataFrame(X, columns=list('abcd')).assign(y=y, word=np.where(y, 'up', 'down'))
df['kind'] = df.word.astype('category'); df['when'] = pd.date_range('2026', periods=300, tz='UTC')
df['maybe'] = df.y.astype('Int64').mask(df.a < 0.1); column = df.a
part = df[:9]; groups = df.groupby('word')""",
        "df.to_json(date_format='iso'), df.dtypes, column.sum(), part.shape, groups.a.mean()",
    ),
    "polars": (
        """frame = pl.DataFrame({'x': np.random.rand(10**5), 's': ['a', 'b'] * 50_000})
series = frame['x'] * 2
summary = frame.group_by('s').agg(pl.col('x').max()).sort('s')
lazy = frame.lazy().filter(pl.col('x') > 0.5)""",
        "frame.tail().rows(), series.max(), summary.rows(), lazy.collect().height",
    ),
    "arrow": (
        "table = pa.table({'x': np.random.rand(10**5)}); cut = table.slice(5, 3)",
        "table['x'][-1], cut.to_pydict()",
    ),
    "xarray": (
        "cube = xr.DataArray(np.random.rand(3, 4), dims=['b', 'c']).to_dataset(name='v')",
        "cube.v.mean('c').values",
    ),
    "scipy": (
        "sparse = scipy.sparse.random(50, 50, 0.1); law = scipy.stats.norm(X[0, 0])",
        "sparse.sum(), law.cdf(0)",
    ),
    "scikit-learn": (
        """double = FunctionTransformer(lambda v: v * 2)
forest = make_pipeline(double, RandomForestClassifier(9)).fit(X, y)
scores = cross_val_score(RandomForestClassifier(3), X, y, cv=2, n_jobs=2)""",
        "forest.predict_proba(X).tolist(), scores",
    ),
    "statsmodels": (
        "fit = smf.ols('y ~ np.log(x)', pd.DataFrame({'x': X[:, 0], 'y': y})).fit()",
        "fit.params.tolist(), fit.predict(pd.DataFrame({'x': [2]})).tolist()",
    ),
    "lightgbm": (
        "booster = lightgbm.LGBMClassifier(n_estimators=5, verbose=-1).fit(X, y).booster_",
        "booster.predict(X).tolist()",
    ),
    "torch": (
        """class Net(torch.nn.Module):
    def __init__(self):
        super().__init__(); self.layer = torch.nn.Linear(4, 1)
    def forward(self, v): return self.layer(v)
net = Net(); adam = torch.optim.Adam(net.parameters())
data = torch.rand(300, 4); half = data[:150]
loss = net(data).square().mean(); loss.backward(); adam.step(); low = data.bfloat16()""",
        """net(data).sum().item(), net.layer.weight.grad, loss.item(), type(net) is Net, low.sum(),
adam.param_groups[0]['params'][0] is net.layer.weight, half.data_ptr() == data.data_ptr(),
adam.state_dict(), torch.get_rng_state().sum()""",
    ),
    "matplotlib": (
        "plt.rcParams['lines.linewidth'] = 7\nfig, ax = plt.subplots(); line, = ax.plot(X[:, 0])",
        """ax.figure is fig, ax.lines[0] is line, line.get_ydata().sum(), fig.savefig('f.png'),
plt.rcParams['lines.linewidth']""",
    ),
}


@pytest.fixture(scope="module")
def recovered():
    """A kernel that made them all, crashed and recovered; and each expression's text before."""
    with Workspace(python=needs.conda_python("science")) as workspace:
        kernel = workspace.start()
        run_all(kernel, IMPORTS, *(making for making, _ in VALUES.values()))
        before = {
            name: kernel.run(f"repr(({look}))").ok().value for name, (_, look) in VALUES.items()
        }
        unsaved = {name: e["reason"] for name, e in variables(kernel).items() if not e["saved"]}
        assert unsaved == {}
        crash(kernel)
        report = recover(kernel)
        assert (missing(report), report["cells"], report["notices"]) == ({}, [], [])
        yield kernel, before


@pytest.mark.parametrize("library", VALUES)
def test_values_come_back(recovered, library):
    kernel, before = recovered
    assert kernel.run(f"repr(({VALUES[library][1]}))").ok().value == before[library]


def test_tables_that_only_shared_memory_stay_apart(recovered):
    kernel, _ = recovered
    run_all(kernel, "first = df.a[0]; part.loc[0, 'a'] = -1.0; column.iloc[0] = -2.0")
    holds(kernel, "df.a[0] == first > 0")
    assert set(undo(kernel)["changes"]) >= {"part", "column", "first"}
    holds(kernel, "part.a[0] == column[0] == df.a[0]")


def test_a_step_of_training_is_taken_back_and_goes_the_same_way_again(recovered):
    kernel, _ = recovered
    step = "adam.zero_grad(); net(torch.rand(9, 4)).sum().backward(); adam.step()"
    step += "; net.layer.weight.tolist()"
    weights = kernel.run(step).ok().value
    assert not undo(kernel)["changes"].keys() & {"forest", "df", "fig"}
    assert kernel.run(step).ok().value == weights
