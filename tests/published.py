"""Plain Arrow snapshots, and Feast stores to publish them to, for tests that need no model."""

from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import yaml

from ugl.config.serving import ServingConfig
from ugl.integrations.feast_publisher import publishing
from ugl.integrations.snapshots import Snapshot
from ugl.schema.profile import PROFILE_FIELDS

AS_OF = datetime(2026, 3, 1, tzinfo=UTC)
USERS = ["007", "7", "NA", "76561198000000001", "<script>'; --", "ユーザー"]


def profiles(mark, users=USERS):
    """Every value of user number i is `mark + i`, so that a mixed answer shows."""
    values = mark + np.arange(len(users))
    vectors = pa.FixedSizeListArray.from_arrays(np.repeat(values, 4).astype(np.float32), 4)
    fields = {name: pa.array(values).cast(kind) for name, (kind, _) in PROFILE_FIELDS.items()}
    return pa.table({"user_id": users, "embedding": vectors, **fields})


def serve(version, mark, as_of=AS_OF, users=USERS, **settings):
    config = ServingConfig(**settings)
    with publishing() as publisher:
        publisher.snapshots.save(Snapshot(version, as_of), [profiles(mark, users)])
        publisher.switch(publisher.prepare(version, config), config)
        publisher.retire(config)


def mark_of(answers):
    """The one (version, mark) that all of the answers come from."""
    [found] = {
        (answer["encoder_version"], float(value) - place)
        for place, answer in enumerate(answers)
        for value in (*answer["embedding"], *(answer[name] for name in PROFILE_FIELDS))
    }
    return found


def write_store_file(folder, redis=None, postgres=None, s3=None):
    """A feature_store.yaml in `folder`, with the services given and local files for the rest."""
    project = "".join(filter(str.isalnum, "p" + folder.parent.name + folder.name))
    registry = {"registry_type": "sql", "path": f"{postgres.url}/feast"} if postgres else {"path": "registry.db"}
    content = {
        "project": project,
        "provider": "local",
        "registry": registry | {"cache_ttl_seconds": 1},
        "online_store": {"type": "redis", "connection_string": redis.url} if redis else {"type": "sqlite"},
        "offline_store": {"type": "duckdb"} | ({"staging_location": f"{s3.url}/{project}"} if s3 else {}),
        "entity_key_serialization_version": 3,
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "feature_store.yaml").write_text(yaml.safe_dump(content))
    return folder / "feature_store.yaml"
