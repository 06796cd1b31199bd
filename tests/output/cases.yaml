# Each value is laid out with each set of options, without and with colour. record.py asks Salt for the texts.
run:
  data:
    local: &run
      cmd_|-fails_|-exit 3_|-run:
        {result: false, comment: "Command failed\n  twice \n", changes: {retcode: 3, stdout: "a\r\nb\rc", stderr: ""},
         __run_num__: 2, start_time: "10:00:00.3", duration: 1200.5}
      test_|-clean_|-clean_|-nop:
        {result: true, comment: Fine, changes: {}, __run_num__: 0, start_time: "10:00:00.1", duration: 0.25}
      file_|-motd_|-/etc/mötd_|-managed:
        result: true
        comment: [a, list]
        changes: {diff: "--- \n+++ \n@@ -1 +1 @@\n-old\n+new\n", modes: [{a: 1}, [2, null], "x\ny"]}
        warnings:
          - "The 'well-known' option is out-of-date--really--and a-b-c or re-e-mail will go in the next-but-one\trelease."
          - /a/very/long/path/that-has/to/be/broken/somewhere/because/it/is/wider/than/any/line/could/ever/be/made/1-2
        __run_num__: 1
        start_time: "10:00:00.2"
        duration: 12
        __parallel__: true
      pkg_|-vim_|-vim_|-installed: {result: null, comment: Would install, changes: {vim: {old: ""}}, __run_num__: 3, data: {a: 1}}
      test_|-odd_|-odd_|-nop: {result: true, comment: "", changes: text, __run_num__: 4, data: [1, two], duration: "3.5 ms"}
      test_|-late_|-late_|-nop: {result: true, comment: null, changes: {}, __run_num__: 5, data: more, warnings: [Short]}
  options:
    - {out: highstate}
    - {out: highstate, state_output: full_id, state_output_profile: false, state_output_pct: true}
    - {out: highstate, state_output: terse}
    - {out: highstate, state_output: Terse_id, state_tabular: true}
    - {out: highstate, state_output: terse_color, state_tabular: true, state_output_profile: false}
    - {out: highstate, state_output: terse, state_tabular: "{0}{{{4:*^11}}} {2:>5}.{3:9}|{1} {6[result]!s:<6}{5}"}
    - {out: highstate, state_output: mixed, state_verbose: false}
    - {out: highstate, state_output: changes_id}
    - {out: highstate, state_output: full_color, state_output_diff: true}
    - {out: highstate, state_output: filter, state_output_exclude: "True,", state_output_terse: [None]}
    - {out: pprint}
names:
  data:
    local:
      cmd_|-many_|-a_|-run: {<<: &many {__id__: many, __sls__: s, result: true, comment: Ran, duration: 1.1}, name: a, changes: {n: 1}, __run_num__: 0, start_time: "2"}
      cmd_|-many_|-b_|-run: {<<: *many, name: b, changes: {}, __run_num__: 1, start_time: "1"}
      cmd_|-many_|-c_|-run: {<<: *many, name: c, changes: {n: 3}, __run_num__: 2, start_time: "3"}
      cmd_|-many_|-d_|-run: {<<: *many, name: d, changes: {}, __run_num__: 3, start_time: "4", result: false}
  options:
    - {out: highstate, state_compress_ids: true}
    - {out: highstate, state_compress_ids: true, state_output: terse_id}
orchestration:
  data:
    outputter: highstate
    retcode: 1
    data:
      node1_master:
        salt_|-targets_|-targets_|-state:
          {result: false, comment: Ran, __run_num__: 0, changes: {out: highstate, ret: {a: *run, b: [No such SLS], c: true, d: "x\ny"}}}
        salt_|-idle_|-idle_|-state: {result: true, comment: Ran, __run_num__: 1, changes: {out: highstate, ret: {a: {}}}}
        salt_|-inner_|-state.orchestrate_|-runner:
          name: state.orchestrate
          result: true
          comment: Ran
          __run_num__: 2
          changes:
            return:
              data:
                node1_master:
                  salt_|-deeper_|-state.orch_|-runner:
                    {name: state.orch, result: true, comment: Ran, __run_num__: 0, changes: {return: {data: {node1_master: {}, retcode: 0}}}}
  options: [{out: highstate}, {out: highstate, state_output: changes}]
errors:
  data: {local: ["Rendering failed:\nline 2", {a: 1}]}
  options: [{out: highstate}, {out: txt}]
nothing:
  data: {local: {}}
  options: [{out: highstate, state_output_pct: true}, {out: nested}, {out: json}, {out: yaml}]
text:
  data: {local: "one\n\ntwo  \n"}
  options: [{out: highstate}, {out: nested}, {out: txt}, {out: yaml}]
bare_text:
  data: "A text on its own that is too long for one line of eighty columns, so that pprint has to break it\nup"
  options: [{out: highstate}, {out: nested}, {out: txt}, {out: raw}, {out: pprint}]
bare_list:
  data: [[], {}, "", 1.0e+20, [aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa, bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb]]
  options: [{out: highstate}, {out: txt}, {out: pprint, output_indent: 4}]
values:
  data:
    local:
      scalars: [null, true, -1, 0.5, "it's", é, "yes", "1"]
      numbers: {10: a, 9: b}
      deep: [[[1]], {b: {}, a: []}]
      long: "Words that go on and on, well past the width of a line, so that some outputters have to fold them."
  options:
    - {out: nested}
    - {out: nested, retcode: 1}
    - {out: json}
    - {out: json, output_indent: -1}
    - {out: json, output_indent: 0}
    - {out: json, output_indent: pretty}
    - {out: yaml}
    - {out: yaml, output_indent: 4}
    - {out: yaml, output_indent: -1}
    - {out: txt}
    - {out: raw}
    - {out: pprint}
    - {out: pprint, output_indent: 0}
mixed_keys:
  data: {local: {10: a, 9: b, c: d, null: e}}
  options: [{out: nested}, {out: json}]
tables:
  data:
    local:
      routes:
        - {addr_family: inet, destination: 0.0.0.0, recv-q: 0, up: true, via: [a, b]}
        - {addr_family: inet6, destination: "::/0", recv-q: 12, up: null, via: {é: 1}}
      deeper: {names: [one, three, four], pairs: [[a, bb], [ccc, d]], none: [], scalar: 1}
      folded: ["Words that go on and on, well past the width of a cell, so that it has to fold them.", "a\nb"]
  options:
    - {out: table}
    - {out: table, out.table.justify: left, out.table.separate_rows: false, out.table.delim: " ", out.table.width: 20}
    - {out: table, out.table.justify: right, out.table.prefix: "", out.table.row_delimiter: "=", out.table.nested_indent: 2}
