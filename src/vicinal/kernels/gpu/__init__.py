"""The GPU back end: Triton kernels. They have passed in Triton's interpreter, and not on a GPU.

So `checked` is the back end that operations use, and it tries each function of `functions` first.
"""
