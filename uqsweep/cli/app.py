"""The application that commands register with."""

from cyclopts import App, Parameter

app = App(
    name="uqsweep",
    help="Information bounds and Monte Carlo sweeps for the phase diagrams of spin models.",
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
