"""Exports the labels that the review app shows, or the model as ONNX."""

import argparse
import shlex
from pathlib import Path

from domainpath.errors import InputError
from domainpath.io.reviewed import Overlay
from domainpath.review import export
from domainpath.review.export import ExportedSample
from domainpath.review.fit import ReviewFit, load_fit
from domainpath.review.runs import add_run_arguments, format_run_options, select_runs
from domainpath.workflow.completed_run import CompletedRun


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Define the arguments of ``domainpath export``.

    Parameters
    ----------
    parser : ArgumentParser
        The subcommand's parser.
    """
    parser.add_argument("directory", type=Path, help="a new or empty directory")
    parser.add_argument("--format", choices=["folders", "label-studio", "coco", "onnx"], default="folders")
    parser.add_argument("--copy", action="store_true", help="copy the images; by default they are linked")
    parser.add_argument("--unlabelled", action="store_true", help="also export the images without a label")
    add_run_arguments(parser)


def _select_run(arguments: argparse.Namespace) -> CompletedRun:
    completed, *other_runs = select_runs(arguments)
    if other_runs:
        raise InputError(f"There are several runs. Choose one:{format_run_options([completed, *other_runs])}")
    if completed.run.target.feature is None:
        raise InputError(
            f"A feature file has no images to export. The labels are in {completed.predictions_file}."
        )
    for path in filter(None, (completed.run.source.domain.path, completed.run.target.domain.path)):
        if arguments.directory.resolve().is_relative_to(Path(path).expanduser().resolve()):
            raise InputError(f"{arguments.directory} is inside {path}, so the next run would read it.")
    return completed


def _list_samples(completed: CompletedRun, fit: ReviewFit, overlay: Overlay) -> list[ExportedSample]:
    """Return the readable samples. The model's label is withheld for those that the audit has yet to ask."""
    blind_rows = set(overlay.audit["rows"][overlay.audit["answers"] == ""].tolist())
    rows = zip(completed.target.files, fit.predictions, fit.get_final_predictions(overlay), strict=True)
    return [
        ExportedSample(file, final.path, "", 0.0, "audit")
        if row in blind_rows and final.status != "given"
        else ExportedSample(file, final.path, final.label, final.confidence or 0.0, final.status)
        for row, (file, predicted, final) in enumerate(rows)
        if predicted.status != "unreadable"
    ]


def _export_model(completed: CompletedRun, fit: ReviewFit, overlay: Overlay, directory: Path) -> None:
    from domainpath.serialization.onnx_export import export_onnx

    if not (model := fit.build_model(overlay)):
        raise InputError(f"The experiment {completed.experiment} keeps no models. Set keep_models: true.")
    images = [Path(completed.target.files[row]) for row in completed.target.get_readable_indices()]
    with export.create_directory_atomically(directory) as temporary:
        check = export_onnx(model, temporary / "model.onnx", images)
    print(
        f"Wrote {directory / 'model.onnx'}. It agrees with the saved model on {check.agreement:.1%} of "
        f"{check.image_count:,} images."
    )


def _export_labels(
    completed: CompletedRun, fit: ReviewFit, overlay: Overlay, arguments: argparse.Namespace
) -> None:
    directory, domain = arguments.directory, completed.run.target.domain
    exported = samples = _list_samples(completed, fit, overlay)
    if arguments.format == "label-studio":
        classes = [*completed.source.table["label"], *fit.classes]
        storage = export.write_label_studio(samples, classes, directory, domain, arguments.copy)
        print(
            f"Wrote {len(samples):,} tasks to {directory}. Start Label Studio with\n"
            "  LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED=true "
            f"LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT={shlex.quote(str(storage.parent))} label-studio\n"
            f"Paste config.xml as a project's interface, add {storage} as local files, and import tasks.json."
        )
    elif arguments.format == "coco":
        exported = [sample for sample in samples if sample.label]
        box_count = export.write_coco_directory(samples, directory)
        print(f"Wrote {box_count:,} boxes to {directory / export.COCO_FILE}.")
    else:
        exported = [sample for sample in samples if sample.label or arguments.unlabelled]
        export.write_class_directories(exported, directory, domain, arguments.copy)
        print(f"Wrote {len(exported):,} images and {export.INDEX_FILE} to {directory}.")
    if omitted_count := len(samples) - len(exported):
        hint = " --unlabelled adds them." if arguments.format == "folders" else ""
        print(f"Left out, as they have no label: {omitted_count:,}.{hint}")
    if blind_count := sum(sample.status == "audit" for sample in samples):
        print(f"Without a label until they are answered in the audit: {blind_count:,}.")
    if unreadable_count := len(completed.target.files) - len(samples):
        print(f"Left out, as they cannot be read: {unreadable_count:,}.")


def main(arguments: argparse.Namespace) -> int:
    """Export one completed run, with the current decisions of its reviewed table.

    Parameters
    ----------
    arguments : Namespace
        As ``add_arguments`` defines them.

    Returns
    -------
    int
        The exit status, 0.

    Raises
    ------
    InputError
        Unless ``arguments`` select exactly one run on images, and a new or empty directory outside its
        domains.
    """
    completed = _select_run(arguments)
    fit, table = load_fit(completed), completed.reviewed
    overlay = table.get_overlay() if table else Overlay.make_empty(len(completed.target.files))
    if arguments.format == "onnx":
        _export_model(completed, fit, overlay, arguments.directory)
    else:
        _export_labels(completed, fit, overlay, arguments)
    if pending_count := fit.count_pending_labels(overlay):
        print(f"Decisions that the model has not learnt: {pending_count:,}. To learn them: domainpath run")
    return 0
