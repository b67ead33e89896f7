// Paths and types in Rust's v0 mangling.
#include "symbolizer/demangle/characters.h"
#include "symbolizer/demangle/demangle.h"
#include "symbolizer/demangle/rust.h"
#include "symbolizer/demangle/rust_v0_parser.h"

enum { MAX_BOUND_LIFETIMES = 1024 };

static void type(kp_v0 *parser);
static void type_path(kp_v0 *parser);

// Lifetimes count outwards from the innermost binder; 0 is erased.
static void print_lifetime(kp_v0 *parser, uint64_t index) {
    uint64_t depth = parser->bound_lifetimes - index;
    if (index > parser->bound_lifetimes) {
        kp_v0_fail(parser);
    } else if (index && depth < 26) {
        kp_v0_print(parser, (char[]){'\'', (char)('a' + depth), '\0'});
    } else {
        kp_v0_print(parser, "'_");
        if (index)
            kp_v0_print_number(parser, depth, false);
    }
}

static void with_binder(kp_v0 *parser, kp_v0_production *production) {
    uint64_t count = kp_v0_optional_base62(parser, 'G'), outer = parser->bound_lifetimes;
    if (count > MAX_BOUND_LIFETIMES)
        kp_v0_fail(parser);
    for (uint64_t i = 0; i < count && !parser->input.failed; i++) {
        kp_v0_print(parser, i ? ", " : "for<");
        parser->bound_lifetimes++;
        print_lifetime(parser, 1);
    }
    kp_v0_print(parser, count ? "> " : "");
    production(parser);
    parser->bound_lifetimes = outer;
}

static void generic_argument(kp_v0 *parser) {
    if (kp_v0_eat(parser, 'L'))
        print_lifetime(parser, kp_v0_base62(parser));
    else if (kp_v0_eat(parser, 'K'))
        kp_v0_constant_argument(parser);
    else
        type(parser);
}

static void hidden_path(kp_v0 *parser) {
    parser->muted++;
    type_path(parser);
    parser->muted--;
}

static void crate_root(kp_v0 *parser) {
    uint64_t disambiguator = kp_v0_optional_base62(parser, 's');
    kp_v0_print_identifier(parser, kp_v0_read_identifier(parser));
    if (parser->full && disambiguator) {
        kp_v0_print(parser, "[");
        kp_v0_print_number(parser, disambiguator, true);
        kp_v0_print(parser, "]");
    }
}

static void nested_path(kp_v0 *parser, kp_v0_production *parent) {
    char space = kp_v0_next(parser);
    if (!kp_is_lower(space) && !kp_is_upper(space))
        kp_v0_fail(parser);
    parent(parser);
    uint64_t disambiguator = kp_v0_optional_base62(parser, 's');
    kp_v0_identifier name = kp_v0_read_identifier(parser);
    if (kp_is_lower(space)) {
        kp_v0_print(parser, name.text.size ? "::" : "");
        kp_v0_print_identifier(parser, name);
        return;
    }
    kp_v0_print(parser, "::{");
    kp_v0_print(parser, space == 'C' ? "closure" : space == 'S' ? "shim" : (char[]){space, '\0'});
    kp_v0_print(parser, name.text.size ? ":" : "");
    kp_v0_print_identifier(parser, name);
    kp_v0_print(parser, "#");
    kp_v0_print_number(parser, disambiguator, false);
    kp_v0_print(parser, "}");
}

// M: an inherent impl. X: a trait impl. Y: a trait's own definition.
static void impl_path(kp_v0 *parser, char tag) {
    if (tag != 'Y') {
        kp_v0_optional_base62(parser, 's');
        hidden_path(parser);
    }
    kp_v0_print(parser, "<");
    type(parser);
    if (tag != 'M') {
        kp_v0_print(parser, " as ");
        type_path(parser);
    }
    kp_v0_print(parser, ">");
}

static void path_body(kp_v0 *parser, kp_v0_production *inner, const char *arguments_start) {
    char tag = kp_v0_next(parser);
    if (tag == 'C') {
        crate_root(parser);
    } else if (tag == 'N') {
        nested_path(parser, inner);
    } else if (tag == 'M' || tag == 'X' || tag == 'Y') {
        impl_path(parser, tag);
    } else if (tag == 'I') {
        inner(parser);
        kp_v0_print(parser, arguments_start);
        kp_v0_list(parser, generic_argument, ", ");
        kp_v0_print(parser, ">");
    } else {
        kp_v0_fail(parser);
    }
}

static void value_path_body(kp_v0 *parser) {
    path_body(parser, kp_v0_value_path, "::<");
}

void kp_v0_value_path(kp_v0 *parser) {
    kp_v0_descend(parser, value_path_body);
}

static void type_path_body(kp_v0 *parser) {
    path_body(parser, type_path, "<");
}

static void type_path(kp_v0 *parser) {
    kp_v0_descend(parser, type_path_body);
}

static void reference(kp_v0 *parser, bool is_mutable) {
    kp_v0_print(parser, "&");
    uint64_t lifetime = kp_v0_eat(parser, 'L') ? kp_v0_base62(parser) : 0;
    if (lifetime) {
        print_lifetime(parser, lifetime);
        kp_v0_print(parser, " ");
    }
    kp_v0_print(parser, is_mutable ? "mut " : "");
    type(parser);
}

static void calling_convention(kp_v0 *parser) {
    kp_bytes name =
        kp_v0_eat(parser, 'C') ? kp_bytes_of_string("C") : kp_v0_read_identifier(parser).text;
    kp_v0_print(parser, "extern \"");
    for (size_t i = 0; i < name.size; i++)
        kp_v0_put(parser, kp_bytes_of(name.data[i] == '_' ? "-" : (const char *)&name.data[i], 1));
    kp_v0_print(parser, "\" ");
}

static void function_signature(kp_v0 *parser) {
    kp_v0_print(parser, kp_v0_eat(parser, 'U') ? "unsafe " : "");
    if (kp_v0_eat(parser, 'K'))
        calling_convention(parser);
    kp_v0_print(parser, "fn(");
    kp_v0_list(parser, type, ", ");
    kp_v0_print(parser, ")");
    if (!kp_v0_eat(parser, 'u')) {
        kp_v0_print(parser, " -> ");
        type(parser);
    }
}

// Associated types join the trait's own arguments: Fn<(u8,), Output = ()>.
static void dynamic_trait(kp_v0 *parser) {
    kp_buffer *out = parser->out;
    size_t start = out->size;
    type_path(parser);
    if (kp_v0_peek(parser) != 'p')
        return;
    bool is_open = out->size > start && out->data[out->size - 1] == '>';
    out->size -= is_open;
    for (; kp_v0_eat(parser, 'p'); is_open = true) {
        kp_v0_print(parser, is_open ? ", " : "<");
        kp_v0_print_identifier(parser, kp_v0_read_identifier(parser));
        kp_v0_print(parser, " = ");
        if (kp_v0_eat(parser, 'K'))
            kp_v0_constant_argument(parser);
        else
            type(parser);
    }
    kp_v0_print(parser, ">");
}

static void dynamic_traits(kp_v0 *parser) {
    kp_v0_list(parser, dynamic_trait, " + ");
}

static void trait_object(kp_v0 *parser) {
    kp_v0_print(parser, "dyn ");
    with_binder(parser, dynamic_traits);
    if (!kp_v0_eat(parser, 'L'))
        kp_v0_fail(parser);
    uint64_t lifetime = kp_v0_base62(parser);
    if (lifetime) {
        kp_v0_print(parser, " + ");
        print_lifetime(parser, lifetime);
    }
}

static void pattern(kp_v0 *parser);

static void pattern_body(kp_v0 *parser) {
    char tag = kp_v0_next(parser);
    if (tag == 'R') {
        kp_v0_constant_argument(parser);
        kp_v0_print(parser, "..=");
        kp_v0_constant_argument(parser);
    } else if (tag == 'O') {
        kp_v0_list(parser, pattern, " | ");
    } else if (tag == 'N') {
        kp_v0_print(parser, "!null");
    } else {
        kp_v0_fail(parser);
    }
}

static void pattern(kp_v0 *parser) {
    kp_v0_descend(parser, pattern_body);
}

static void array_or_slice(kp_v0 *parser, bool has_length) {
    kp_v0_print(parser, "[");
    type(parser);
    if (has_length) {
        kp_v0_print(parser, "; ");
        kp_v0_constant(parser);
    }
    kp_v0_print(parser, "]");
}

static void type_body(kp_v0 *parser) {
    char tag = kp_v0_peek(parser);
    if (!kp_v0_basic_type(tag) && !strchr("RQPOASTFDW", tag)) {
        type_path_body(parser);
        return;
    }
    switch (kp_v0_next(parser)) {
    case 'R':
    case 'Q':
        reference(parser, tag == 'Q');
        break;
    case 'P':
    case 'O':
        kp_v0_print(parser, tag == 'P' ? "*const " : "*mut ");
        type(parser);
        break;
    case 'A':
    case 'S':
        array_or_slice(parser, tag == 'A');
        break;
    case 'T':
        kp_v0_tuple(parser, type);
        break;
    case 'F':
        with_binder(parser, function_signature);
        break;
    case 'D':
        trait_object(parser);
        break;
    case 'W':
        type(parser);
        kp_v0_print(parser, " is ");
        pattern(parser);
        break;
    default:
        kp_v0_print(parser, kp_v0_basic_type(tag));
    }
}

static void type(kp_v0 *parser) {
    kp_v0_descend(parser, type_body);
}

bool kp_rust_v0_demangle(const char *name, bool full, kp_buffer *out) {
    const char *body = kp_rust_skip_prefix(name, "R");
    if (!body)
        return false;
    size_t start = out->size;
    kp_v0 parser = {kp_cursor_over(kp_bytes_of_string(body), "Rust name"), out,
                    start + KP_MAX_DEMANGLED_SIZE, full};
    kp_v0_value_path(&parser);
    if (kp_is_upper(kp_v0_peek(&parser)))
        hidden_path(&parser); // The crate that instantiated it.
    if (!parser.input.failed && out->size > start &&
        kp_rust_put_suffix(body + parser.input.offset, out))
        return true;
    out->size = start;
    return false;
}
