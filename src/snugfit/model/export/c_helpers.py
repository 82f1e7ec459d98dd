"""The fixed parts of the C export. `$name` is the function's name, and `$real` its type."""

from string import Template

HELPERS = {
    "fold": Template(r"""
// What stands for a space or a lower-case letter, beyond the ASCII letters.
static const char *const ${NAME}_FOLDS[][2] = $folds;

// Copy a level in UTF-8 to `key`, in lower case and without stray spaces.
static char *${name}_fold(const char *text, char *key, size_t size)
{
    size_t length = 0;
    while (text && *text) {
        char letter[2] = {*text >= 'A' && *text <= 'Z' ? *text - 'A' + 'a' : *text, 0};
        const char *folded = letter;
        size_t step = 1;
        for (size_t at = 0; at < sizeof ${NAME}_FOLDS / sizeof *${NAME}_FOLDS; at++)
            if (!strncmp(text, ${NAME}_FOLDS[at][0], strlen(${NAME}_FOLDS[at][0])))
                folded = ${NAME}_FOLDS[at][1], step = strlen(${NAME}_FOLDS[at][0]);
        text += step;
        if (*folded == ' ' && (!length || key[length - 1] == ' ')) continue;
        // Longer than any level, so it gets a key that is no text.
        if (length + strlen(folded) >= size) return strcpy(key, "\377");
        while (*folded) key[length++] = *folded++;
    }
    key[length - (length && key[length - 1] == ' ')] = 0;
    return key;
}"""),
    "code": Template(r"""
// Drop a number's trailing zeros, so that the categories 3, 3.0 and 3.00 are one.
static char *${name}_code(char *key)
{
    char *end = key + strlen(key);
    if (!strchr(key, '.') || key[strspn(key, "-.0123456789")]) return key;
    while (end[-1] == '0') end--;
    end[-(end[-1] == '.')] = 0;
    return key;
}"""),
    "level": Template(r"""
struct ${name}_level { const char *key; $real value; };

// The value of a level, from a table that is sorted by key.
static $real ${name}_level(
    const struct ${name}_level levels[], long count, const char *key, $real other)
{
    for (long low = 0, high = count; low < high;) {
        const long middle = (low + high) / 2;
        const int order = strcmp(key, levels[middle].key);
        if (!order) return levels[middle].value;
        if (order < 0) high = middle; else low = middle + 1;
    }
    return other;
}"""),
    "match": Template(r"""
// The value of the point whose knot equals x.
static $real ${name}_match(const $real points[][2], long count, $real x, $real other)
{
    for (long at = 0; at < count; at++)
        if (points[at][0] == x) return points[at][1];
    return other;
}"""),
    "curve": Template(r"""
// Straight lines between the points, each a knot and a value. Level beyond them.
static $real ${name}_curve(const $real points[][2], long count, $real x)
{
    long low = 0, high = count - 1;
    if (!(x > points[low][0])) return points[low][1];
    if (x >= points[high][0]) return points[high][1];
    while (high - low > 1) {
        const long middle = (low + high) / 2;
        if (x < points[middle][0]) high = middle; else low = middle;
    }
    const $real share = (x - points[low][0]) / (points[high][0] - points[low][0]);
    return points[low][1] + (points[high][1] - points[low][1]) * share;
}"""),
    "grid": Template(r"""
// Read a table between its cells: row 2.25 is a quarter of the way from row 2 to row 3.
static $real ${name}_grid(const $real cells[], long columns, $real row, $real column)
{
    const long i = (long)row, j = (long)column;
    const $real down = row - ($real)i, across = column - ($real)j;
    const $real *above = cells + i * columns + j, *below = above + (down > 0) * columns;
    const $real top = above[0] + (above[across > 0] - above[0]) * across;
    const $real bottom = below[0] + (below[across > 0] - below[0]) * across;
    return top + (bottom - top) * down;
}"""),
}

LIKELIEST = Template(r"""
// The likeliest class, as an index into $classes, or -1 if there are no probabilities.
int $name($parameters)
{
    $real probabilities[$count];
    int best = 0;
    ${name}_proba($arguments, probabilities);
    for (int at = 1; at < $count; at++)
        if (probabilities[at] > probabilities[best]) best = at;
    return isnan(probabilities[best]) ? -1 : best;
}""")

ABOVE_THRESHOLD = Template(r"""
// The class by the threshold, as an index into $classes, or -1 if there are no probabilities.
int $name($parameters)
{
    $real probabilities[2];
    ${name}_proba($arguments, probabilities);
    return isnan(probabilities[1]) ? -1 : probabilities[1] > $threshold;
}""")

# C99's keywords, and the names of its standard library that a model might well be given.
KEYWORDS = """auto break case char const continue default do double else enum extern float for goto
    if inline int long register restrict return short signed sizeof static struct switch typedef
    union unsigned void volatile while bool true false main size_t float_t double_t NULL NAN
    INFINITY HUGE_VAL isnan isinf isfinite isnormal signbit fpclassify abs index time clock read
    write exit free div rand signal memchr memcmp memcpy memmove memset strcat strchr strcmp
    strcoll strcpy strcspn strerror strlen strncat strncmp strncpy strpbrk strrchr strspn strstr
    strtok strxfrm""".split()  # noqa: SIM905
# Each of these is also taken with "f" or "l" after it.
MATHS = """acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp2
    expm1 fabs fdim floor fma fmax fmin fmod frexp gamma hypot ilogb j0 j1 jn ldexp lgamma llrint
    llround log log10 log1p log2 logb lrint lround modf nan nearbyint nextafter nexttoward pow
    remainder remquo rint round scalbln scalbn sin sinh sqrt tan tanh tgamma trunc y0 y1
    yn""".split()  # noqa: SIM905
