"""The trainer process with the studies added: `python -m fashion_browser.research.studies JOB.json`."""

from fashion_browser.training.__main__ import Task, serve, training_tasks


def main() -> None:
    serve(_tasks)


def _tasks() -> dict[str, Task]:
    from fashion_browser.research.studies.ablation import ablate
    from fashion_browser.research.studies.baselines import train_baselines

    return training_tasks() | {"ablate": ablate, "rivals": train_baselines}


if __name__ == "__main__":
    main()
