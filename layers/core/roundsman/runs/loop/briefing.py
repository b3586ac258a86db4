"""A run's first step: make the brief, and freeze what the model will be told and offered."""

from datetime import datetime

from roundsman.brief.build import build_brief, write_brief
from roundsman.brief.citations import Citations
from roundsman.brief.recall import MEMORY, recall
from roundsman.catalog import stored
from roundsman.catalog.schema import Catalog
from roundsman.domain.finding import Finding
from roundsman.domain.focus import Focus
from roundsman.domain.lines import EvidenceText, Line
from roundsman.domain.values import shorten
from roundsman.incidents import records as incidents
from roundsman.incidents.causes import SUSPECTS_KEPT, diagnosis_of
from roundsman.models.conversation import Prompt
from roundsman.ranking.dataset import Dataset, build_dataset
from roundsman.ranking.suspects import Ranking, rank
from roundsman.runs import questions, records
from roundsman.runs.checkpoint import Checkpoint
from roundsman.runs.incidents import membership
from roundsman.runs.incidents.grouping import apply_diagnosis
from roundsman.runs.loop import prompts
from roundsman.runs.loop.conclude import conclude_spec, has_conclude
from roundsman.runs.loop.corrections import unless_wrong
from roundsman.runs.loop.notes import without_citations
from roundsman.runs.loop.takeover import take_over
from roundsman.runs.run import Run
from roundsman.runs.transcript import Setup, add_setup, read_transcript
from roundsman.sources import snapshot as snapshots
from roundsman.sources.aws import cloudtrail
from roundsman.sources.collector import collect
from roundsman.sources.past_findings import without_wrong
from roundsman.sources.snapshot import Snapshot
from roundsman.sources.source import Query
from roundsman.tools.evidence import evidence_tools
from roundsman.tools.mcp import discover
from roundsman.tools.run_evidence import RunEvidence

_MAX_HANDED = 4_000
_MAX_HANDED_LINES = 5


def brief_run(run_id: str) -> Checkpoint:
    checkpoint = records.load(run_id)
    if not _needs_brief(checkpoint):
        return checkpoint
    run = checkpoint.run
    if run.is_follow_up:
        questions.add_to_lists(run)
    incident = None if run.question else membership.add_run(run)
    if run.started_by == "continue" or run.is_follow_up:
        return _open(checkpoint, *take_over(checkpoint))

    catalog = stored.load()
    snapshot = _snapshot(checkpoint, catalog)
    # A rerun reads its parent's snapshot, which the parent paid for.
    cost_usd = 0.0 if run.started_by == "rerun" else snapshot.cost_usd
    dataset = build_dataset(snapshot.events, snapshot.focus)
    ranking = rank(dataset)
    if incident and run.is_woken_by_alarm:
        # One alarm's ranking does not move an incident that has since been merged, or grouped as a whole.
        if incident.id == run.incident_id and (not incident.cause or not incident.is_grouped):
            incident = apply_diagnosis(incident, diagnosis_of(ranking, snapshot))
        else:
            incident = incidents.load(incident.id)
        if membership.is_taken_from(run, incident):
            ending = {"status": "skipped", "reason": "joined", "incident_id": incident.id}
            return records.update(
                checkpoint, lambda now: now.with_cost(cost_usd).ended(**ending) if _needs_brief(now) else now
            )

    setup = _set_up(checkpoint, catalog, snapshot, dataset, ranking)
    if not add_setup(checkpoint, setup):
        setup = read_transcript(run_id).setup or setup
    task = prompts.rounds_left(run.max_rounds)
    if run.question:
        task = prompts.opening_question(run.question, checkpoint.state.spec.agent, run.max_rounds)
    prompt = Prompt(text=f"{setup.opening}\n{task}", lines=setup.brief.lines)
    complete_at = cloudtrail.complete_at(snapshot.requested) if cloudtrail.LAG_REMARK in snapshot.sampled else None
    return _open(checkpoint, setup, prompt, step=0, cost_usd=cost_usd, complete_at=complete_at)


def check_quiet(run_id: str, focus: Focus) -> bool:
    """Whether nothing moved in a schedule's interval, and all could be read. If not, its run gets the snapshot."""
    snapshot = collect(Query(focus, stored.load()))
    if not snapshot.gaps and not build_brief(snapshot, snapshot.focus).suspects:
        return True
    snapshots.save(run_id, snapshot)
    return False


def _needs_brief(checkpoint: Checkpoint) -> bool:
    return checkpoint.run.status == "running" and checkpoint.state.prompt is None


def _open(
    checkpoint: Checkpoint,
    setup: Setup,
    prompt: Prompt,
    step: int,
    cost_usd: float = 0.0,
    complete_at: datetime | None = None,
) -> Checkpoint:
    def briefed(now: Checkpoint) -> Checkpoint:
        if not _needs_brief(now):
            return now
        suspects = setup.brief.suspects[:SUSPECTS_KEPT]
        opened = now.with_state(prompt=prompt, step=step, changes_complete_at=complete_at)
        return opened.with_cost(cost_usd).with_run(suspects=suspects)

    return records.update(checkpoint, briefed)


def _set_up(checkpoint: Checkpoint, catalog: Catalog, snapshot: Snapshot, dataset: Dataset, ranking: Ranking) -> Setup:
    spec = checkpoint.state.spec
    servers = tuple(server for server in catalog.mcp_servers if server.names.intersection(spec.agent.mcp_servers))
    remote_tools, unlisted = discover(servers)
    snapshot.gaps.extend(unlisted)
    focus = snapshot.requested

    citations = Citations(until=focus.until)
    memories = recall(dataset, ranking, snapshot, _hidden_ratings(checkpoint.run))
    brief = write_brief(dataset, ranking, snapshot, citations, memories)
    opening = prompts.as_evidence(brief.text)
    if finding := unless_wrong(spec.handed):
        handed = prompts.as_evidence(citations.show(_handed_page(finding), _MAX_HANDED))
        opening = f"{prompts.handed_over(finding)}\n{handed}\n{opening}"
    tools = [tool.spec for tool in evidence_tools(RunEvidence(focus, catalog))]
    tools += [tool.spec for tool in remote_tools]
    return Setup(
        system=prompts.system(spec.agent),
        tools=(*tools, conclude_spec(spec.agent)) if has_conclude(spec.agent) else tuple(tools),
        remote_tools=tuple(remote_tools),
        mcp_servers=servers,
        focus=focus,
        entities={name: entity for name, entity in snapshot.entities.items() if entity.scope},
        brief=brief.model_copy(update={"lines": tuple(citations.added)}),
        opening=opening,
    )


def _snapshot(checkpoint: Checkpoint, catalog: Catalog) -> Snapshot:
    """The sources are read once: not again on a retry, a rerun, or after a schedule's check."""
    run = checkpoint.run
    if run.started_by == "rerun" and run.parent_id:
        snapshots.copy(run.parent_id, run.id)
    if snapshot := snapshots.load(run.id):
        snapshot.events = without_wrong(snapshot.events)
    else:
        snapshot = collect(Query(checkpoint.state.spec.focus, catalog))
        snapshots.save(run.id, snapshot)
    return snapshot


def _hidden_ratings(run: Run) -> set[str]:
    """A rerun, and what it hands off to, tests the agent on its incident. It must not be told the answer."""
    ancestors = filter(None, (records.find(link.run_id) for link in run.chain))
    if not any(each.started_by == "rerun" for each in (run, *ancestors)):
        return set()
    incident = incidents.find(run.incident_id) if run.incident_id else None
    return {*(link.run_id for link in run.chain), *((incident.id, *incident.run_ids) if incident else ())}


def _handed_page(finding: Finding) -> EvidenceText:
    """The note's citations are ids of another run, so its lines are shown anew in their place."""
    note = shorten(without_citations(finding.note), _MAX_HANDED // 2)
    summary = Line(finding.time, finding.entity, "finding", f"{finding.verdict}: {finding.headline}\n{note}")
    # The brief recalls for itself whatever memories still stand.
    cited = [line for line in without_wrong(finding.evidence) if line.kind != MEMORY][:_MAX_HANDED_LINES]
    return [summary, *(Line(line.time, line.entity, line.kind, line.text) for line in cited)]
