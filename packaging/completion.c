#include "packaging/describe.h"

#include "base/text.h"

// The length of a command's first word.
static int family_length(const kp_described *entry) {
    return (int)strcspn(entry->command->name, " ");
}

// The second word of a command such as `agent run`, or NULL.
static const char *second_word(const kp_described *entry) {
    const char *space = strchr(entry->command->name, ' ');
    return space ? space + 1 : NULL;
}

static bool starts_family(const kp_description *all, size_t i) {
    return !i || strncmp(all->items[i].command->name, all->items[i - 1].command->name,
                         (size_t)family_length(&all->items[i]) + 1) != 0;
}

static bool takes(const kp_option *option, const char *value_name) {
    return option->value_name && strcmp(option->value_name, value_name) == 0;
}

static bool takes_file(const kp_option *option) {
    return takes(option, "FILE") || takes(option, "PAGE") || takes(option, "OUT");
}

static void put_choices(kp_buffer *out, const kp_option *option) {
    for (const char *at = option->value_name; at && *at; at++)
        kp_buffer_put(out, *at == '|' ? " " : at, 1);
}

// Puts a backslash before each special character.
static void put_escaped(kp_buffer *out, const char *text, const char *special) {
    for (; *text; text++) {
        if (strchr(special, *text))
            kp_buffer_put_u8(out, '\\');
        kp_buffer_put(out, text, 1);
    }
}

static void put_bash_command(const kp_described *entry, kp_buffer *out) {
    kp_buffer_printf(out, "    '%s '*)\n        case $previous in\n", entry->command->name);
    for (size_t i = 0; i < entry->options.count; i++) {
        const kp_option *option = entry->options.items[i];
        if (option->type != KP_OPTION_CHOICE)
            continue;
        kp_buffer_printf(out, "        --%s) words='", option->name);
        put_choices(out, option);
        kp_buffer_print(out, "' ;;\n");
    }
    kp_buffer_print(out, "        *) [[ $current == -* ]] && words='");
    for (size_t i = 0; i < entry->options.count; i++)
        kp_buffer_printf(out, " --%s", entry->options.items[i]->name);
    kp_buffer_print(out, "' ;;\n        esac ;;\n");
}

void kp_put_bash_completion(const kp_description *all, kp_buffer *out) {
    kp_buffer_print(out, "_kprof() {\n"
                         "    local current=${COMP_WORDS[COMP_CWORD]} words=\n"
                         "    local previous=${COMP_WORDS[COMP_CWORD-1]}\n"
                         "    case \"${COMP_WORDS[*]:1:COMP_CWORD-1} \" in\n"
                         "    *' -- '*) ;;\n"
                         "    ' ') words='");
    for (size_t i = 0; i < all->count; i++)
        if (starts_family(all, i))
            kp_buffer_printf(out, " %.*s", family_length(&all->items[i]),
                             all->items[i].command->name);
    for (size_t i = 0; i < all->count; i++) {
        const kp_described *entry = &all->items[i];
        if (second_word(entry) && starts_family(all, i))
            kp_buffer_printf(out, "' ;;\n    '%.*s ') words='", family_length(entry),
                             entry->command->name);
        if (second_word(entry))
            kp_buffer_printf(out, " %s", second_word(entry));
    }
    kp_buffer_print(out, "' ;;\n");
    for (size_t i = 0; i < all->count; i++)
        put_bash_command(&all->items[i], out);
    kp_buffer_print(out, "    esac\n"
                         "    COMPREPLY=($(compgen -W \"$words\" -- \"$current\"))\n"
                         "}\ncomplete -o default -o bashdefault -F _kprof kprof\n");
}

static void put_zsh_option(const kp_option *option, const char *spelling, kp_buffer *out) {
    kp_buffer spec = {0};
    kp_buffer_printf(&spec, "%s%s[", option->type == KP_OPTION_TEXTS ? "*" : "", spelling);
    put_escaped(&spec, option->help, "[]:\\");
    kp_buffer_print(&spec, "]");
    if (option->type == KP_OPTION_CHOICE) {
        kp_buffer_print(&spec, ":choice:(");
        put_choices(&spec, option);
        kp_buffer_print(&spec, ")");
    } else if (option->value_name) {
        kp_buffer_printf(&spec, ":value:%s",
                         takes(option, "DIR") ? "_files -/"
                         : takes_file(option) ? "_files"
                                              : " ");
    }
    kp_buffer_print(out, " \\\n        ");
    kp_put_shell_word(out, kp_buffer_text(&spec));
    kp_buffer_deinit(&spec);
}

static void put_zsh_command(const kp_described *entry, kp_buffer *out) {
    kp_buffer_printf(out, "'%s '*)\n    shift %d words; (( CURRENT -= %d ))\n    _arguments -S",
                     entry->command->name, second_word(entry) ? 2 : 1, second_word(entry) ? 2 : 1);
    for (size_t i = 0; i < entry->options.count; i++) {
        const kp_option *option = entry->options.items[i];
        char *spelling = kp_format("--%s", option->name);
        put_zsh_option(option, spelling, out);
        free(spelling);
        if (option->letter)
            put_zsh_option(option, (char[]){'-', option->letter, 0}, out);
    }
    kp_buffer_print(out, " \\\n        '*:file:_files' ;;\n");
}

static void put_zsh_choice(kp_buffer *out, int length, const char *word, const char *summary) {
    char *choice = kp_format("%.*s:%s", length, word, summary);
    kp_buffer_print(out, "\n        ");
    kp_put_shell_word(out, choice);
    free(choice);
}

void kp_put_zsh_completion(const kp_description *all, kp_buffer *out) {
    static const char next_list[] = ")\n    _describe command choices ;;\n";
    kp_buffer_print(out, "#compdef kprof\nlocal -a choices\n"
                         "case \"${words[2,CURRENT-1]} \" in\n' ')\n    choices=(");
    for (size_t i = 0; i < all->count; i++)
        if (starts_family(all, i))
            put_zsh_choice(out, family_length(&all->items[i]), all->items[i].command->name,
                           all->items[i].command->summary);
    for (size_t i = 0; i < all->count; i++) {
        const kp_described *entry = &all->items[i];
        const char *word = second_word(entry);
        if (word && starts_family(all, i))
            kp_buffer_printf(out, "%s'%.*s ')\n    choices=(", next_list, family_length(entry),
                             entry->command->name);
        if (word)
            put_zsh_choice(out, (int)strlen(word), word, entry->command->summary);
    }
    kp_buffer_print(out, next_list);
    for (size_t i = 0; i < all->count; i++)
        put_zsh_command(&all->items[i], out);
    kp_buffer_print(out, "esac\n");
}

static void end_fish_line(kp_buffer *out, const char *description) {
    kp_buffer_print(out, " -d '");
    put_escaped(out, description, "'\\");
    kp_buffer_print(out, "'\n");
}

static void put_fish_option(const kp_described *entry, const kp_option *option, kp_buffer *out) {
    kp_buffer_printf(out, "complete -c kprof -n 'string match -q \"%s *\" (__kprof_words)' -l %s",
                     entry->command->name, option->name);
    if (option->letter)
        kp_buffer_printf(out, " -s %c", option->letter);
    if (option->value_name)
        kp_buffer_print(out, takes_file(option) || takes(option, "DIR") ? " -r" : " -x");
    if (option->type == KP_OPTION_CHOICE) {
        kp_buffer_print(out, " -a '");
        put_choices(out, option);
        kp_buffer_print(out, "'");
    }
    end_fish_line(out, option->help);
}

void kp_put_fish_completion(const kp_description *all, kp_buffer *out) {
    kp_buffer_print(out, "function __kprof_words\n    set -l words (commandline -opc)\n"
                         "    echo \"$words[2..] \"\nend\n");
    for (size_t i = 0; i < all->count; i++) {
        const kp_described *entry = &all->items[i];
        const char *name = entry->command->name;
        if (starts_family(all, i)) {
            kp_buffer_printf(out, "complete -c kprof -f -n 'test (__kprof_words) = \" \"' -a %.*s",
                             family_length(entry), name);
            end_fish_line(out, entry->command->summary);
        }
        if (second_word(entry)) {
            kp_buffer_printf(out,
                             "complete -c kprof -f -n 'test (__kprof_words) = \"%.*s \"' -a %s",
                             family_length(entry), name, second_word(entry));
            end_fish_line(out, entry->command->summary);
        }
        for (size_t j = 0; j < entry->options.count; j++)
            put_fish_option(entry, entry->options.items[j], out);
    }
}
