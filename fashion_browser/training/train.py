"""A training job from start to finish."""

import numpy as np

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.errors import CancelledError, TrainingError
from fashion_browser.inference.model import Model
from fashion_browser.jobs.events import Finished
from fashion_browser.jobs.job import BASELINE_FOLDER, LossName, TrainingJob
from fashion_browser.training.backbones.specs import SPECS
from fashion_browser.training.fine_tuning.stage import fine_tune
from fashion_browser.training.fitting.devices import rank
from fashion_browser.training.fitting.loop import fit
from fashion_browser.training.fitting.run import Run
from fashion_browser.training.frozen.features import learn_features
from fashion_browser.training.frozen.kept_features import keep_features, with_predicted_landmarks
from fashion_browser.training.saving.model_folder import FeatureParts, save_model
from fashion_browser.training.tags.classifier import Classifier
from fashion_browser.training.tags.stage import TAGS, VectorSet, new_classifier, tag_stage
from fashion_browser.training.tags.text_prior import label_vectors
from fashion_browser.translation import N_, _


def base_model(job: TrainingJob) -> Model | None:
    return Model(job.base_model, job.backbone_dir) if job.base_model else None


def keeps_features(job: TrainingJob, base: Model) -> bool:
    return not job.fine_tune and (job.vectors is not None or base.card.backbone.name == job.backbone)


def features_for(dataset: Dataset, run: Run) -> tuple[FeatureParts, VectorSet, Classifier | None]:
    """Everything but the classifier; a fine-tuning run brings that too."""
    if not len(dataset.rows_in("train")):
        raise TrainingError(
            _("The dataset has no training photos; give some rows the split “train”, or no split.")
        )
    base = base_model(run.job)
    if base and keeps_features(run.job, base):
        return *keep_features(base, dataset, run), None
    if base:
        dataset = with_predicted_landmarks(base, dataset, run)
    parts, data, classifier = (
        fine_tune(dataset, run) if run.job.fine_tune else (*learn_features(dataset, run), None)
    )
    if base:
        parts.terms, parts.data = base.card.terms, base.card.training.data
    return parts, data, classifier


def text_vectors(parts: FeatureParts, data: VectorSet, run: Run) -> np.ndarray | None:
    schema = data.dataset.schema
    if not (parts.backbone.has_text and (schema.categories or schema.attributes)):
        return None
    run.progress(_("Reading label names"))(0, 1)
    return label_vectors(schema, run.job.backbone_dir)


def train(dataset: Dataset, run: Run) -> Finished:
    job = run.job
    if rank() and not job.fine_tune:
        return Finished(out=job.out)  # Only fine-tuning is shared between processes.
    parts, data, classifier = features_for(dataset, run)
    text = text_vectors(parts, data, run)

    def learn(loss: LossName, curve: str) -> Classifier:
        fresh = new_classifier(data, SPECS[job.backbone].classifier, text, job.seed)
        if fresh.outputs:
            fit(tag_stage(fresh, data, loss, job.epochs, curve), run)
        return fresh

    classifier = classifier or learn(job.loss, TAGS)
    run.progress(_("Saving the model"), stoppable=False)(0, 1)
    card = save_model(job.out, parts, classifier, data, job.loss, run)
    if job.compare_bce and not run.stop_requested.is_set():
        try:
            save_model(
                job.out / BASELINE_FOLDER, parts, learn("bce", N_("tags (plain BCE)")), data, "bce", run
            )
        except CancelledError:
            run.note(_("Stopped before the plain BCE model was trained."))
    return Finished(out=job.out, stopped=run.stop_requested.is_set(), scores=card.scores)
