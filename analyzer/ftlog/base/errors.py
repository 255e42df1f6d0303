"""The errors that a user can fix. Each message is one line that names the cause and what to do."""


class InputError(ValueError):
    """A log, script, case or rule file cannot be used as given."""


class CannotRunError(RuntimeError):
    """The input is fine, but this machine lacks what the job needs."""
