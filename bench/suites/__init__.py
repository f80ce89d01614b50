"""One module a suite, with its method as its docstring, and `rows()`. page.py picks among them."""
