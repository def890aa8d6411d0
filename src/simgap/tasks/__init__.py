"""What a model can be asked to do: one module for each task, and a table of them. No torch."""

from simgap.core.errors import unknown_name
from simgap.core.labels import LabelKind
from simgap.tasks.base import Task
from simgap.tasks.detect import Detect
from simgap.tasks.instances import Instances
from simgap.tasks.segment import Segment

TASKS: dict[str, Task] = {task.name: task for task in (Segment(), Detect(), Instances())}


def task_named(name: str) -> Task:
    if name not in TASKS:
        raise unknown_name("task", name, TASKS)
    return TASKS[name]


def default_task(kind: LabelKind) -> Task:
    """The task that labels of this kind stand for when the user names none."""
    return next(task for task in TASKS.values() if task.labels == kind)
