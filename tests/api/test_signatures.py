import inspect

import ugl


def test_an_editor_can_show_the_signature_of_every_function():
    functions = filter(inspect.isfunction, (getattr(ugl, name) for name in ugl.__all__))
    assert "events" in {name for function in functions for name in inspect.signature(function).parameters}
