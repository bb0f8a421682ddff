def parse(value, expression, f):
    # ruleid: eval-as-parser
    eval(value)
    # ruleid: eval-as-parser
    eval(f.read())
    # ok: eval-as-parser
    eval(expression)
