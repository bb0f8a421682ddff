def parse(value, expression, f):
    # ruleid: eval-as-parser
    ast.literal_eval(value)
    # ruleid: eval-as-parser
    ast.literal_eval(f.read())
    # ok: eval-as-parser
    eval(expression)
