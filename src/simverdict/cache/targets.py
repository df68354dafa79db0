"""The prepared observations of each target, made once and loaded by every job."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from simverdict.cache.digests import digest_of, evaluating_code, file_digest
from simverdict.cache.lookup import KnownDigests, UsedByCode, labelled
from simverdict.data.user_code import files_used
from simverdict.errors import StudyError, unreadable
from simverdict.readers.sidecars import stem
from simverdict.storage import load_record, read_json, save_record, write_json
from simverdict.study.discover import refuse_if_result
from simverdict.study.ranking import NOT_OF_EVALUATION, RankingStudy, TargetSettings
from simverdict.study.replicates import Replicates, group_replicates
from simverdict.study.runs import RunSpec, reading_options

if TYPE_CHECKING:
    from simverdict.ranking.scoring.target import Target


class StoredTarget(NamedTuple):
    """What the planner needs to know of prepared observations, without loading them."""

    name: str  # of its file
    key: str  # a digest of everything but the runs that decides an evaluation
    points: int
    compare: str
    sites: list[str]
    periods: list[str]
    sha256: str
    used: dict[str, str]  # the digests of the files that the user's code imported or read
    memory_mb: int = 0  # the study's `memory`, where that was given or the observations are streamed
    streamed: int = 0  # how many values its points stand for, where they are a sample


def digests_of_named_inputs(study: RankingStudy, digests: KnownDigests) -> dict[str, str]:
    """Return the digest of each input that is no simulation, by its path as results spell it."""
    return {path: sha for each in study.by_target.values() for path, sha in _digests_for(each, digests).items()}


def _digests_for(study: TargetSettings, digests: KnownDigests) -> dict[str, str]:
    found = {}
    for path, setting in study.inputs_by_setting().items():
        refuse_if_result(study, path)
        try:
            found[study.label(path)] = digests.of(str(path))
        except OSError as error:
            raise unreadable(setting, path, error) from None
    return found


def ensure_target(study: TargetSettings, inputs: dict[str, str]) -> StoredTarget:
    """Prepare and store a target's observations, unless the cache holds them."""
    if stored := stored_target(study, inputs):
        return stored
    # Imported here, since a study with nothing new needs no numpy.
    from simverdict.ranking.scoring.question import read_question

    name, target = _name_of(study, inputs), read_question("", study).target
    if _name_of(study, _digests_for(study, KnownDigests(study.cache_folder))) != name:
        raise StudyError("The observations changed while they were being read. Run the study again.")
    path = _path(study.cache_folder, name)
    save_record(path, target)
    sha256 = file_digest(path)
    # Keyed by what was prepared, so a new column beside the observed one costs no evaluation.
    used = labelled(study, files_used(map(str, study.inputs_by_setting())))
    streamed = sum(field.streamed.coords.size for field in target.fields if field.streamed)
    key = digest_of(sha256, _evaluation_settings(study, inputs), [name, used] if streamed else None)
    facts = target.points, target.compare, target.site_names, target.scored_periods
    memory_mb = study.memory_bytes // 10**6 if study.memory or streamed else 0
    stored = StoredTarget(name, key, *facts, sha256, used, memory_mb, streamed)
    write_json(path.with_suffix(".json"), [stored, digest_of(stored)])
    return stored


def stored_target(study: TargetSettings, inputs: dict[str, str]) -> StoredTarget | None:
    """Return a target's record if the cache holds it whole and up to date, and else None."""
    path = _path(study.cache_folder, _name_of(study, inputs))
    try:
        fields, seal = read_json(path.with_suffix(".json"))
        stored = StoredTarget(*fields)
        is_whole = seal == digest_of(stored) and stored.sha256 == file_digest(path)
        used = UsedByCode(study, KnownDigests(study.cache_folder))
        return stored if is_whole and not used.changed(stored.used) else None
    except (OSError, ValueError, TypeError):
        return None


def load_target(cache: Path, name: str) -> "Target":
    """Load prepared observations from the cache, by the name of their file."""
    return load_record(_path(cache, name))


def keys_of(study: RankingStudy, targets: Sequence[StoredTarget], specs: Sequence[RunSpec]) -> list[str]:
    """For each spec, a digest of all but its files' content that decides its results."""
    options = [[reading_options(each, source) for source in each.sources] for each in study.by_target.values()]
    known, keys, coverages = {}, [], [each.min_coverage for each in study.by_target.values()]
    for spec in specs:
        file_name = spec.files[0].rpartition(os.sep)[2]
        how = spec.target, spec.source, file_name[len(stem(file_name)) :].lower(), spec.holds_observed, *spec.sites
        if how not in known:
            known[how] = digest_of(targets[spec.target].key, options[spec.target][spec.source], how[2:])
        has_members = spec.members or spec.replicates or "member" in options[spec.target][spec.source]
        members = [spec.members, spec.replicates, coverages[spec.target]] if has_members else None
        key = digest_of(known[how], members) if members else known[how]
        keys.append(digest_of(key, spec.issued) if spec.issued else key)
    return keys


def replicates_of(study: RankingStudy, inputs: dict[str, str], *, store: bool = True) -> Replicates:
    """Return the run that each row of `parameters` is a member of. It is stored, to spare reading them next time."""
    if not study.parameters:
        return {}
    name = digest_of(
        [(run, inputs[study.label(path)]) for run, path in study.parameter_files.items()],
        study.model_dump(mode="json", include={"parameters"}),
        study.replicates,
        evaluating_code(),
    )
    path = _path(study.cache_folder, name).with_suffix(".replicates")
    with suppress(OSError, ValueError, TypeError):
        replicates, seal = read_json(path)
        if seal == digest_of(replicates):
            return replicates
    from simverdict.ranking.calibration.parameters import parameters_of

    replicates = group_replicates(parameters_of(study), study.replicates)[0]
    if store:
        write_json(path, [replicates, digest_of(replicates)])
    return replicates


def _path(cache: Path, name: str) -> Path:
    return cache / "targets" / f"{name}.npz"


def _name_of(study: TargetSettings, inputs: dict[str, str]) -> str:
    named = {study.label(path): setting for path, setting in study.inputs_by_setting().items()}
    contents = {
        path: (setting, inputs[path])
        for path, setting in named.items()
        if setting not in NOT_OF_EVALUATION - {"observed", *(["site_coordinates"] if study.regrid else [])}
    }
    observed = study.completed(study.observed).model_dump(mode="json", exclude={"path", "reader"})
    return digest_of(
        observed, study.observed.reader, list(study.observed_files), contents, _evaluation_settings(study, inputs)
    )


def _evaluation_settings(study: TargetSettings, inputs: dict[str, str]) -> list[Any]:
    """All settings, but for those that say that they bear only on what follows the evaluation."""
    return [study.evaluation_settings(), [inputs[study.label(path)] for path in study.code_files], evaluating_code()]
