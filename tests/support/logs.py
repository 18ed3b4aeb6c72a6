"""Small logs for the tests of reading, labelling and validating."""

import contextlib
import io
import tempfile
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ugl.cli import main
from ugl.config.loading import load_config
from ugl.data.building import build_dataset
from ugl.data.dataset import Dataset
from ugl.data.sources import Sources

HEADER = ("user_id", "action", "item_id", "ts")
ROWS = [
    ("042", "login", "chess", "2026-03-02T08:00:00Z"),
    ("042", "login", "chess", "2026-03-04T21:15:00Z"),
    ("42", "buy", "go", "2026-03-17T12:30:00Z"),
    ("NA", "login", "go", "2026-03-19T00:00:00Z"),
    ("90071992547409931", "login", "chess", "2026-03-18T23:59:00Z"),
    ("90071992547409932", "login", "chess", "2026-03-18T23:59:00Z"),
]
AS_OF = "2026-03-20"
TOKENS = """\
user_id,kind,action,item_id,start,end,freq
042,action,login,chess,2026-03-02T08:00:00Z,2026-03-04T21:15:00Z,2
042,lost,login,chess,2026-03-11T21:15:00Z,2026-03-20T00:00:00Z,0
042,silence,,,2026-03-11T21:15:00Z,2026-03-20T00:00:00Z,0
42,action,buy,go,2026-03-17T12:30:00Z,2026-03-17T12:30:00Z,1
90071992547409931,action,login,chess,2026-03-18T23:59:00Z,2026-03-18T23:59:00Z,1
90071992547409932,action,login,chess,2026-03-18T23:59:00Z,2026-03-18T23:59:00Z,1
NA,action,login,go,2026-03-19T00:00:00Z,2026-03-19T00:00:00Z,1
"""
START = pd.Timestamp("2026-02-02", tz="UTC")  # a Monday


@dataclass(frozen=True)
class Done:
    code: int
    out: str
    err: str

    def refused(self, *phrases):
        assert self.code == 2, self
        for phrase in phrases:
            assert phrase in self.err, self.err
        return True


def command(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        code = main([str(argument) for argument in arguments])
    return Done(code, out.getvalue(), err.getvalue())


def tokens(events, *options):
    return command("tokens", "--events", events, "--as-of", AS_OF, *options)


def ingest(parent, events, labels=None, items=None, **config):
    dataset = Dataset(tempfile.mkdtemp(dir=parent))
    settings = load_config(config)
    build_dataset(Sources.of(events, labels, items, None, settings), settings, dataset)
    return dataset


def text(rows=ROWS, header=HEADER, separator=","):
    return "".join(separator.join(row) + "\n" for row in [header, *rows])


def saved(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, pd.DataFrame):
        content.to_parquet(path) if path.suffix == ".parquet" else content.to_csv(path, index=False)
    else:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def frame(rows=ROWS):
    return pd.DataFrame(rows, columns=HEADER)


def play_log(users=300, days=84, items=12, seed=0):
    """Players who come, play about every other day for a while, and leave."""
    random = np.random.default_rng(seed)
    joins = random.uniform(-days / 2, days, users)
    leaves = joins + random.uniform(0.1, 0.7, users) * days
    user, day = random.integers(users, size=users * days), random.uniform(0, days, users * days)
    present = (joins[user] < day) & (day < leaves[user])
    user, day = user[present], day[present]
    columns = {
        "user_id": [f"u{number}" for number in user],
        "action": random.choice(["login", "click", "purchase"], len(user), p=[0.7, 0.2, 0.1]),
        "item_id": [f"g{number}" for number in (user + random.integers(3, size=len(user))) % items],
        "ts": START + pd.to_timedelta((day * 86_400).astype(int), unit="s"),
    }
    return pd.DataFrame(columns)


def impressions(events, rows=600, seed=0):
    shown = events.sample(rows, random_state=seed)[["user_id", "item_id", "ts"]].reset_index(drop=True)
    return shown.assign(label=np.random.default_rng(seed).integers(2, size=rows))


def day_of(table):
    return (table["ts"] - START).dt.days
