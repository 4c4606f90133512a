package bindgen

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func write(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

func load(t *testing.T, text string) *Table {
	t.Helper()
	table, err := Load(write(t, "widget.table", text))
	if err != nil {
		t.Fatal(err)
	}
	return table
}

const header = `
typedef long long wId;
typedef int wHandle;
enum { W_RED = 1 };
#define W_NONE ((void *)-1)
typedef struct { int count; short flags; int hidden; char name[12]; float weight; float extra; } wInfo;
int wOpen(const char *name, wId *id);
int wOpen_v2(const char *name, wId *id, int flags);
#define wOpen wOpen_v2
void wReset(void);
`

const agreeing = `
prefix w
type wId int64
type wHandle uintptr @narrow
const W_RED 1
const W_NONE -1
struct Info wInfo: int count, unsigned short flags, int _, char name[12], float weight, float _
int wOpen(const char *name, wId *id) @ctx # the old one
int wOpen_v2(const char *name, wId *id, int flags) @optional @unchecked
void wReset()
int wSecret() @unchecked
`

func TestCheckCatchesEachKindOfMistake(t *testing.T) {
	include := "-I" + filepath.Dir(write(t, "widget.h", header))
	if err := load(t, agreeing).Check("widget.h", include); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ name, right, wrong, blamed string }{
		{"Parameter", "wId *id) @ctx", "int *id) @ctx", "wOpen"},
		{"Qualifier", "wOpen(const char", "wOpen(char", "wOpen"},
		{"VersionBehindAMacro", "wId *id) @ctx", "wId *id, int flags) @ctx", "wOpen"},
		{"Result", "void wReset", "int wReset", "wReset"},
		{"Undeclared", "wSecret() @unchecked", "wSecret()", "wSecret"},
		{"Constant", "W_RED 1", "W_RED 2", "W_RED"},
		{"PointerConstant", "W_NONE -1", "W_NONE 1", "W_NONE"},
		{"TypeSize", "wId int64", "wId int32", "wId"},
		{"TypeNarrower", "uintptr @narrow", "uintptr", "wHandle"},
		{"TypeWiderThanNarrow", "wId int64", "wId int32 @narrow", "wId"},
		{"TypeFloat", "wId int64", "wId float64", "wId"},
		{"StructSize", ", float _", "", "wInfo"},
		{"MemberOffset", "float weight, float _", "float _, float weight", "wInfo.weight"},
		{"MemberSizeInPadding", "unsigned short flags", "int flags", "wInfo.flags"},
		{"MemberLength", "name[12]", "name[11]", "wInfo.name"},
		{"MemberFloat", "float weight", "int weight", "wInfo.weight"},
	} {
		err := load(t, strings.Replace(agreeing, c.right, c.wrong, 1)).Check("widget.h", include)
		if err == nil || !strings.Contains(err.Error(), c.blamed) {
			t.Errorf("%s: got %v, want %s blamed", c.name, err, c.blamed)
		}
	}
}
