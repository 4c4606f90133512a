package lines

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/halogo/halogo/internal/testing/must"
)

func TestLinesKeepTheirNumbersHoweverTheyArrive(t *testing.T) {
	for _, text := range []string{
		"a\n\n-b", "\ufeffa\r\n\r\n\u2212b\r\n", "a\r\r-b\r", "\xfe\xff\x00a\x00\r\x00\n\x00\n\x00-\x00b",
	} {
		got := ""
		count, err := Each(iotest.OneByteReader(strings.NewReader(text)), func(number int, text string) error {
			got += fmt.Sprint(number, text, ";")
			return nil
		})
		if got != "1a;3-b;" || count != 3 || err != nil {
			t.Errorf("%q gives %q, %d lines and %v", text, got, count, err)
		}
	}
}

func TestWhatIsNotTextIsAnError(t *testing.T) {
	for phrase, r := range map[string]io.Reader{
		"not text": strings.NewReader("a\x00"),
		"1 MiB":    strings.NewReader(strings.Repeat("a", longest+1)),
		"unplug":   iotest.ErrReader(errors.New("unplugged")),
	} {
		must.Say(t, must.Err(Each(r, func(int, string) error { return nil })), phrase)
	}
}
