"""Reads OTLP profiles with OpenTelemetry's own generated classes, and checks every index."""

import functools
import importlib
import os
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Sequence

PACKAGE = "opentelemetry-proto==1.46.2"
TABLES = ["mapping", "location", "function", "link", "attribute", "stack"]


@functools.cache
def service() -> Any:
    """The module of ExportProfilesServiceRequest. The test is skipped if pip cannot get it."""
    import pytest  # here, so that the benchmarks do not need it

    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sampler" / "python"
    folder = cache / f"{PACKAGE}-{sys.implementation.cache_tag}"
    if not folder.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as work:
            command = [sys.executable, "-m", "pip", "install", "--target", f"{work}/new", PACKAGE]
            if subprocess.run(command, capture_output=True).returncode != 0:
                pytest.skip(f"pip cannot install {PACKAGE}")
            try:
                os.rename(f"{work}/new", folder)
            except OSError:
                assert folder.exists()  # another process was quicker
    sys.path.insert(0, str(folder))
    module = "opentelemetry.proto.collector.profiles.v1development.profiles_service_pb2"
    return importlib.import_module(module)


@dataclass
class Sample:
    stack: tuple[str, ...]  # root first
    lines: tuple[int, ...]
    frame_types: tuple[str, ...]
    value: int
    time: int | None
    attributes: dict[str, Any]
    link: tuple[str, str] | None


@dataclass
class OtlpProfile:
    type: str  # as Pyroscope spells it: sample type and unit, period type and unit
    period: int
    start: int
    duration: int
    id: bytes
    resource: dict[str, Any]
    scope: dict[str, Any]
    attributes: dict[str, Any]
    samples: list[Sample]


def _at(table: Sequence[Any], index: int) -> Any:
    assert 0 < index < len(table)
    return table[index]


def _value(tables: Any, value: Any) -> Any:
    if value.HasField("string_value_strindex"):
        return _at(tables.string_table, value.string_value_strindex)
    return getattr(value, value.WhichOneof("value"))


def _pairs(tables: Any, pairs: Sequence[Any]) -> dict[str, Any]:
    """A collector moves the texts of a resource and a scope into the table."""
    keys = [
        getattr(pair, "key", "") or _at(tables.string_table, pair.key_strindex) for pair in pairs
    ]
    assert len(set(keys)) == len(keys)
    return {key: _value(tables, pair.value) for key, pair in zip(keys, pairs)}


def _attributes(tables: Any, indexes: Sequence[int]) -> dict[str, Any]:
    return _pairs(tables, [_at(tables.attribute_table, index) for index in indexes])


def _frame(tables: Any, index: int) -> tuple[str, int, str]:
    location = _at(tables.location_table, index)
    (line,) = location.lines
    function = _at(tables.function_table, line.function_index)
    assert location.mapping_index == 0 and function.filename_strindex < len(tables.string_table)
    kind = _attributes(tables, location.attribute_indices)["profile.frame.type"]
    return _at(tables.string_table, function.name_strindex), line.line, kind


def _sample(tables: Any, profile: Any, sample: Any) -> Sample:
    indexes = _at(tables.stack_table, sample.stack_index).location_indices
    names, lines, kinds = zip(*(_frame(tables, index) for index in reversed(indexes)))
    (value,), (time,) = sample.values, sample.timestamps_unix_nano or [None]
    assert time is None or 0 <= time - profile.time_unix_nano < profile.duration_nano
    link = None
    if sample.link_index:
        entry = _at(tables.link_table, sample.link_index)
        assert (len(entry.trace_id), len(entry.span_id)) == (16, 8)
        link = entry.trace_id.hex(), entry.span_id.hex()
    attributes = _attributes(tables, sample.attribute_indices)
    return Sample(names, lines, kinds, value, time, attributes, link)


def decode(data: bytes) -> list[OtlpProfile]:
    request = service().ExportProfilesServiceRequest.FromString(data)
    tables = request.dictionary
    assert tables.string_table[0] == ""
    for name in TABLES:  # a collector gives the first attribute an empty value
        assert not any(
            field.ByteSize() for _, field in getattr(tables, f"{name}_table")[0].ListFields()
        )
    return [
        OtlpProfile(
            ":".join(
                _at(tables.string_table, index)
                for kind in (profile.sample_type, profile.period_type)
                for index in (kind.type_strindex, kind.unit_strindex)
            ),
            profile.period,
            profile.time_unix_nano,
            profile.duration_nano,
            profile.profile_id,
            _pairs(tables, resource.resource.attributes),
            {"name": scope.scope.name, **_pairs(tables, scope.scope.attributes)},
            _attributes(tables, profile.attribute_indices),
            [_sample(tables, profile, sample) for sample in profile.samples],
        )
        for resource in request.resource_profiles
        for scope in resource.scope_profiles
        for profile in scope.profiles
    ]


def totals(profiles: Sequence[OtlpProfile]) -> Counter[str]:
    """By our name of each event."""
    found: Counter[str] = Counter()
    for profile in profiles:
        found[profile.attributes["sampler.event"]] += sum(s.value for s in profile.samples)
    return found
