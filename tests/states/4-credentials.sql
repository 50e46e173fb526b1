-- A state of version 0.1.0 with credentials in its records, under the SHA-256 of 'a key for the tests of earlier states': a Copy waits for a worker.
BEGIN TRANSACTION;
CREATE TABLE _sqlx_migrations (
    version BIGINT PRIMARY KEY,
    description TEXT NOT NULL,
    installed_on TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,
    success BOOLEAN NOT NULL,
    checksum BLOB NOT NULL,
    execution_time BIGINT NOT NULL
);
INSERT INTO "_sqlx_migrations" VALUES(1,'runs','2026-12-31 09:55:31',1,X'D7EB5439E9608FEADAD3C976EEC74D61244BFF225F373F9AC11E41A0165DEE93BE6A80CD02AC48237E357F731D0434C1',3998774);
INSERT INTO "_sqlx_migrations" VALUES(2,'triggers','2026-12-31 09:55:31',1,X'837373F43A8A1962411A5B6BBCF0E88143303FDB87B4D3608BD9D8081B5D44B9120296B6DFA3AF0547A94A1D60A85584',3294073);
INSERT INTO "_sqlx_migrations" VALUES(3,'replicas and access','2026-12-31 09:55:31',1,X'8ED51D3977C78D0AE28EE8717FC1A98F365986023E90A1FA31C023793E65C41DB87F59852AEEEE32BE50F6887D097658',9535743);
INSERT INTO "_sqlx_migrations" VALUES(4,'pages','2026-12-31 09:55:31',1,X'27AC3228FFE42A2F34EED1B5A9C725EF7B2755DCE86260A46C6051C2A12D0D835C624B8EFF6CAA8323883052EC5028E5',5426603);
CREATE TABLE activity_runs (
    run_id TEXT NOT NULL REFERENCES pipeline_runs (id) ON DELETE CASCADE,
    position BIGINT NOT NULL,
    record TEXT NOT NULL,
    sealed TEXT,
    PRIMARY KEY (run_id, position)
);
INSERT INTO "activity_runs" VALUES('c761173c-4ec4-4e66-b352-7f45629bb974',0,'{"id":"ac4fae6a-29a7-43cf-9119-a1d7a8c440ec","name":"Denied","kind":"Lookup","retry_attempt":0,"status":"Failed","started":"2026-12-31T09:55:31.690016794Z","ended":"2026-12-31T09:55:31.803381376Z","input":{"dataset":{"referenceName":"denied"},"source":{"additionalHeaders":"Cookie: s=planted-cookie"}},"output":{},"error":{"error_code":"2100","message":"ErrorCode=401, http://127.0.0.1:1 answered 401 Unauthorized. Check the credentials. Unknown session PLANTED-COOKIE","failure_type":"UserError"},"progress":{"rows_read":0,"rows_written":0,"rows_skipped":0,"bytes_read":0,"bytes_written":0,"files_read":0,"files_written":0,"files_skipped":0,"source_peak_connections":1,"sink_peak_connections":0,"warnings":[],"checkpoint":null,"files_inconsistent":0,"source_milliseconds":0,"sink_milliseconds":0},"retry_at":null,"reused":false,"frame":null,"stand_in":false,"queue_milliseconds":0}',NULL);
INSERT INTO "activity_runs" VALUES('15574b4c-b52b-4b99-8994-a87ebba5834c',0,'{"id":"7d173bd2-a62b-4cf8-a698-306d921dcfc2","name":"Login","kind":"WebActivity","retry_attempt":0,"status":"Succeeded","started":"2026-12-31T09:55:32.447636129Z","ended":"2026-12-31T09:55:32.651602498Z","input":{"url":"http://127.0.0.1:1/login","method":"POST","body":{"user":"me"}},"output":{"access_token":"planted-token","ADFWebActivityResponseHeaders":{"server":"BaseHTTP/0.6 Python/3.11.7","date":"Thu, 31 Dec 2026 09:55:32 GMT","content-length":"33"},"ADFHttpStatusCodeInResponse":"200"},"error":null,"progress":{"rows_read":0,"rows_written":0,"rows_skipped":0,"bytes_read":0,"bytes_written":0,"files_read":0,"files_written":0,"files_skipped":0,"source_peak_connections":1,"sink_peak_connections":0,"warnings":[],"checkpoint":null,"files_inconsistent":0,"source_milliseconds":0,"sink_milliseconds":0},"retry_at":null,"reused":false,"frame":null,"stand_in":false,"queue_milliseconds":0}','gHQeEHrEDo5LdR3Em0p6W2JTm+oC4vE5byc/m2X6oZ37VLpzoQoGBnxHnBxGDxSui5Tf9FckMAlWweV2gmi8NRNi9lODK+XszWFQV6L9MKrU6Yb2Jh/g8eDhTgOLeE831dAbk05nXAnqPIMQjpVb7amBYocwndSJAJWVnx+tN4oNvMV1mcXUHPr+QvM/OF6RsfrolgkXf3aJD760U83PZ7ApOXfm6xyYmY893/yiZ7qYYnGtIhNKHXOjZyEfbs5lZeoiEBqJCKmeQqrBpCWSYvCqGxU/RPfBJ5qSWy42x2NG/4aIeKJyOB7er0uH99DX81QXRUHlc8dD9/Wsw6sOSvBePJRGAxYjUx/itpRvna2tURfT3Ndsw2SFCUmMZbK8orHWdKnTFp+v');
INSERT INTO "activity_runs" VALUES('15574b4c-b52b-4b99-8994-a87ebba5834c',1,'{"id":"9e2f7ca0-dfd3-499d-9ec6-47470e772e7d","name":"Call","kind":"ExecutePipeline","retry_attempt":0,"status":"Failed","started":"2026-12-31T09:55:32.651602498Z","ended":"2026-12-31T09:55:32.682865026Z","input":{"pipeline":{"referenceName":"Child"},"waitOnCompletion":true,"parameters":{"word":"planted-word","apiKey":"planted-argument"}},"output":{"pipelineName":"Child","pipelineRunId":"17705680-e3a4-419a-8efd-8ca99963193a","pipelineReturnValue":{}},"error":{"error_code":"2100","message":"Operation on target Denied failed: ErrorCode=401, http://127.0.0.1:1 answered 401 Unauthorized. Check the credentials. Unknown session PLANTED-COOKIE","failure_type":"UserError"},"progress":{"rows_read":0,"rows_written":0,"rows_skipped":0,"bytes_read":0,"bytes_written":0,"files_read":0,"files_written":0,"files_skipped":0,"source_peak_connections":1,"sink_peak_connections":0,"warnings":[],"checkpoint":null,"files_inconsistent":0,"source_milliseconds":0,"sink_milliseconds":0},"retry_at":null,"reused":false,"frame":null,"stand_in":false,"queue_milliseconds":0,"child_run_id":"17705680-e3a4-419a-8efd-8ca99963193a"}','Qq+MaWIB5smy7r8M2iwhQ5HKKFGNjIuWyB4vGkq1wLGrMNFkOdTkFJtYpig75wBhAnUtiRxIysehiSqw2kOJ35OF7G01o1sV2wI8mE73Zioure/n3YLPnicc+pSnxO03He/8yP4m5vaYyLNs8vWE+G8syAGX2NyMJO6zoT+OkAtsV8SzIXtfqCu0RIEJsQXWgNyF9VFyT46re95hN21pNDe3VyeBa/rIIiELBPkQCAtunNr/OsLFGaBepv7KgeHFP0EcYAjmP7OBS8XUp0LuJwjIxoYxKwArKo+AebzvA3eSEvfev4dDu/gcW+7bdvHKKlKe6Senqc/R57PGOa21Pd1Uh6EWskI38ChBuNkFHQj7ySn8RtaATvpVt8GNiZRbm/6gnB8gh7dAubhT1FrITtcrazqcN7w75ME5nFpbXZEr6+KGo5ahV8x3KqMeSW6/iq2xWFKh7Z330QTB5lVxxh/BXHMHBKjm8uGiCQeydXxxXcGN0aVul3buJ87Lclgs02vyTRNbojZaHQbnzX4jChr7nvLvcEUYV/xyMMmRPnNiFN9giFvcajVmgNmTkmH6+Q16+y8sxsK6A6j/K5F4N3SA2YXN7yfmmUHCQEnjNZWPydoFoxZvgfTfFcFaMvRxbPV8PBiJnXHlXCFBqNwneUEZUoafnG+FBJMHVL/0znk1qUf5BbQxKdlomxfBJ+9L');
INSERT INTO "activity_runs" VALUES('17705680-e3a4-419a-8efd-8ca99963193a',0,'{"id":"a06903ee-80ad-448d-a08c-49c9eeaa2fb8","name":"Denied","kind":"Lookup","retry_attempt":0,"status":"Failed","started":"2026-12-31T09:55:32.661216798Z","ended":"2026-12-31T09:55:32.676163361Z","input":{"dataset":{"referenceName":"denied"},"source":{"additionalHeaders":"Cookie: s=planted-cookie"}},"output":{},"error":{"error_code":"2100","message":"ErrorCode=401, http://127.0.0.1:1 answered 401 Unauthorized. Check the credentials. Unknown session PLANTED-COOKIE","failure_type":"UserError"},"progress":{"rows_read":0,"rows_written":0,"rows_skipped":0,"bytes_read":0,"bytes_written":0,"files_read":0,"files_written":0,"files_skipped":0,"source_peak_connections":1,"sink_peak_connections":0,"warnings":[],"checkpoint":null,"files_inconsistent":0,"source_milliseconds":0,"sink_milliseconds":0},"retry_at":null,"reused":false,"frame":null,"stand_in":false,"queue_milliseconds":0}','RYS3H9RZ8mUbUsf2cCg50ykfg//lSzg7DDDlUimhnyahjKZVApxKVAth7JUuPDWsWtQSuAyllHSEVGAnjOndLvupc3GgtIU9J2jbmUuJbO9pKjm7bx2xuBiNOLAr468991LdBfgqozk+ujoe0y7aC/35LDlSnwXlfMtQPyripdsSs5KGwXapTOC9zvI3bqM7pycuvm/N8A3Cn3+pSy1Z06z+V1ifr+Yu32muDt0aseUaAvQdXzamk6rlx4jPAgfRrefIKN5G50vquA3mfiNgWAbDeOHg6VacBoavSkAHvEkN4uakBtXpVKPVUCssYCu5WFLPrlkH2k/W+CbJWZFQXRKjbJAOjftytSQ2T12aQyc3U734VZzFYoyDxaG2GPLMMgNFNf62EJXx');
INSERT INTO "activity_runs" VALUES('15574b4c-b52b-4b99-8994-a87ebba5834c',2,'{"id":"603817f8-bb83-4af2-8b7d-5ae3fc0e61ba","name":"Copy","kind":"Copy","retry_attempt":0,"status":"InProgress","started":"2026-12-31T09:55:32.682865026Z","ended":null,"input":{"source":{"requestMethod":"POST","additionalHeaders":{"Authorization":"Bearer planted-header"},"requestBody":"{\"password\": \"planted-parameter\", \"partitionKey\": \"north\"}"}},"output":null,"error":null,"progress":{"rows_read":0,"rows_written":0,"rows_skipped":0,"bytes_read":0,"bytes_written":0,"files_read":0,"files_written":0,"files_skipped":0,"source_peak_connections":0,"sink_peak_connections":0,"warnings":[],"checkpoint":null,"files_inconsistent":0,"source_milliseconds":0,"sink_milliseconds":0},"retry_at":null,"reused":false,"frame":null,"stand_in":false,"queue_milliseconds":0}','XoUAHdKlnnucEmqr+p3BQxMYFJsXEz93rrZCyq7GNL30mDsr+PIq8erbAXKwDa7tOdY4xqKQph3Ylb0+tnSjS3NNt44nc+xqREJiWgwn65WA9B8vJ3UPw4cD5TBKrkwgr5mafV4kUayuwbzpIoR8TIwHZPm9L2uJgnE0k6oa53wlo4r8MgpLkAROrO19axsGiNLLM2Igc+yoGO9uGKYnJWfKAnpO/rq88uHnXWeMDYvCtw0nx6UcgGsltTSiAYyz3DQ8vEJqPUTVvbO2wIv7yjvKkjjLCVAWcNYSWI7niU0uvp4yLHK+PXA/ZRbz3M0SsYB08JoP9dDDwevQ4fdi2LgVlkNZ4aWFGmIQKDvclMLXY5w/n00WyWbATjIk8QvRc8BoA4XTCEFAleeakvv6+ezHiZEyfJrMKESU5n+TfsCxwrTWa52ZbM+g58GJzj209Hmd7O1JAAQa8G2fub53vZFedkV9XvOYyDdYfw5E4UaCHhn2eaIvPq1aRE3ZrGHPLPckfYBxpOiI58lrYs44kzYyUspN0s87bjc+5EHXLirxBnh21L4oBd8zmbpnSCR/fNr60+xz/B2PdTGsr7/sG3wdDVW78d0HI/Op5pXbbeNYdQ7QNlroBbE2cFbLFrJQRRW4VfZX2e3sfPPlvYl/COFtZK60fjxTh8WHcyQ7ySh5zLJ62anD7rlk+gyUxW84JqlMXlmjsiWGAwnlYbFQPA+LPf3EeO3nuqB0ghByTsSoehgCm36MyK1COQJX43KZZkYkxtmbQ3Hg58NIkk0ydHHEWzLAJbVK39or0xKgiQ4B7s0s8ogvHNpPgOvC4dkuXfmO78S6QnhFLoXEVAXdJaX/rQp8MMgCS8LXfMF4vd9o3DC2Cdxc+0KUJ6idK6WJ8gvm2tuTUYE0PMH6g5g9lWlHaNccholQCHNMqTwY38wBaedTAlp6IbrOrW8p2bJnMjMbayZ2D+byaE123mjd7dVDYjeD43T1EvfrsfSwefvU+zogu+dIb6VNNRC/t5ugIQbgBbqJa6q7WOGNTIlIQwuCmx77E0nMZdAI2ZUtrowTKjiTHNhK8SwqHpujZTNcKy/ACz/awSL0f1vg8xlojQhton2K0lGZDVPzthgS0OuJaSsmOqRzLJg4Oot1t6dwcJptxUMKR6mE4ltq6lBPuf/8syBYlRPOdsiSDJz7fZe1MkZiKuQ2mBoQcLhEB+rEY7+vy/t6MxuY9HQbsuCrTcilI0z+Sy3/xUMGn063rpDpIle5leLRAJ1rZvYpYPqe5CrunbnP335SfYZeceQSrF5Ue8dyubzszdPuGfkK7xJ42XTtF3+9C+CMx2zXHzvO6jGp15Qsa7X1iYHwQcZpa6eKHShOyF1UCPyKDF0r+ODQWfX6z9tM0nJ/xmi013bWyfCR54RsOCRiKhePCCybpdATTBpn6B/V4V8eE0It/ivA5bJOe0rd+5M+ZXEobk08wZx4P+0krLQ+Zda8jENa+mnahsonGZ2tc7vRTIYyRIoyxMMLh4UajnodJP7e+zF7/ZAVvd9Qskp6H7plKgVtEok21qK3wblL8VH2+1TceGfnxnKJwt3cFfV7FbeeXprY90X48l6FbSttHm0wWOXtXqHnLfMrtsjF+TE1wcFjW8aMCaSZ4SagaelQjqjmnO8VgoagYoQmHYdNU8HnxP0SUi/wDgw4W+Q98dHSdOwJj8vRSPB4R6Ra03FIE5i/Xr7CSoZlhvJxoaL7u8d1IYcJoH5tyj8Rp8yU7NEcX9jZuscKAeiPCDXvf5qeSIubXqmtu/2af9S193FzFSJHVFn7J/C0nX49zd+3P2eqHYuwMt3ms+oLWh/L00J83PhmaJEZS3j/fbQz');
CREATE TABLE audit (
    id TEXT PRIMARY KEY,
    made_at BIGINT NOT NULL,
    record TEXT NOT NULL
);
INSERT INTO "audit" VALUES('5a75d705-faaa-4615-a54b-143ce60274ab',1798710932126429,'{"id":"5a75d705-faaa-4615-a54b-143ce60274ab","time":"2026-12-31T09:55:32.126429579Z","actor":"(administrator)","action":"Publish","factory":"default","subject":"f5a0ac4c-ee84-4269-99f3-33e368c90612"}');
INSERT INTO "audit" VALUES('d2227f39-ca30-4a8f-9edf-ee80bd346f01',1798710932425331,'{"id":"d2227f39-ca30-4a8f-9edf-ee80bd346f01","time":"2026-12-31T09:55:32.425331222Z","actor":"(administrator)","action":"StartRun","factory":"default","subject":"15574b4c-b52b-4b99-8994-a87ebba5834c"}');
CREATE TABLE definitions (
    id TEXT PRIMARY KEY,
    sealed TEXT NOT NULL
);
INSERT INTO "definitions" VALUES('f5a0ac4c-ee84-4269-99f3-33e368c90612','1fHDez7qvRRbyh17TzDRmVKh8ZThqZkOFKmKefr8Ll2164JpDaLAUq0/O+VcxNb/fUYISCLReVOSUKS+o6ys9o7KenQ8qnctYIAfKTMaWI4pxoft0FEuyuaUGraMGNoGoQbCwSscur7uD7JfQ5aXxIuC3ivMn6TadDJP9IjEyNPm/FRIQc5z3HaIhVo5b95/zgtVWGZnNrUVmmxddlvCST38fu0sIFYtTyxazw9pfuWIHzistUm5ZvkmxAf6QgxpVpifkcaf9q8K97+3H23CehA2QDeYQERyZ658gnSwPSLBp/vNMSRf3+m+7EOsTbi2Tlya6es/GNCddymq2Zv03ZyGIfGIdnlviNQqUFRNYsybUZKilnOQQ8wUvWI1kq2KvsKjZVqddmzcAvzRsvU91jnYt9A5Dbit5ivILzRzR6Uf0Sa12l3Sk+uCAaKMzxrQ9SL4sQmIx6UosCHcwgX/ebVlmlvS+U9J9ph4fU13sX8GIHHcGKB5vniLBT+C0tA1t1wRQSVYZrtLlJqQxo+vOwmOeAo2XEjrkGgB1zEBuW33WWHZ1rUbShyxcfcxmUhyFhB5o8htcOj9lHCVLQovmDH+4sf5Lvx9/HlO8QfTS0Ry4+JktZpYQdZGniD2L5wTzMxrrapz0yETgDvgPeNLHhRm1uEhVQSFIvQHnQqtNRtsEpxZ9N4mDwHvgfC8nrS/wArnr5RcAHEHV3mhwWQA4xfPE1SvJI2t0lD/CDk7Z2vtjpHL8bDJ136lL7yt6xm9JyDXrwTfvmD5JEBujMPHW9E7VWv8x5VnfMKlFI5gyEFjTEnSurSaLtr8GKolN4J0lIuPODNLl+l66XJsC1FbF5WNEPJXmQf/V3DAXPm5ED82XnqwfPzDLEIEIrNAwdZqq2FVXiNoxZ+nxkdggfuB3SFoEktl2kmBKWCuzXK6Yd/wfKwISnRvVuSu6E4xCnYmiaXc4gQeXQIDe6fUXan3KL4Yy/9wHhh1dkqywZujY0wE7ueYwt83e0OASWXmLi0XrXfiNTOq2f0RaaE1vlUxqd0athV80Y2epPC2C7xybmsK4hNwYRWSrHDGDbwrzDRW2uoX+amBoKNAjNcYaY6Q24sZYDmwEWEZzJuG0eNAk8mZXpzDkdHjpEP+e3iXdiP5QY84kpBHLWBpsdub9dlr8d4eFw93FXMAbO4OFXK3N1lxhU3hx4iiV8gxX/+xBI7JEr3zdooLDGR+7xqHYEFvM0hkepx09DpscgLdAcN0/Fuqs7wrs89rb74JSRrLp3LuIRe+zLbeqFFxwrJNpXJWD+ogYsoRG7TDCSWA4aCbdT3vMlR6wmDchsVFsNAIgNz5GYZ0F+ToNROQx52olm9vg7wkJqlh5XpatvxcU9rJ1ss9lPtGO0JVP1gjHatkCqAosNVQZ8ex8BFcN5mGQfdxtBhNMuP2w3r6ti94KkIaatzCWD1RXNphvG6ZzZVTkm+LK03V8MVbTW5q7omS0ChPepYSy1pqgHgf3ePPzq+LQgUkov3cmuCFY+nv0+RtlmDLIE0QjqbbuR8vXvULTSK/UcTaSF5afuX4D6zqu8yJiCwseNwgh38XGYTBeDQT+fuM/FdSEE4JhH75b0S2BtZ2N4LDlqb7Fww5suaf1ujXCcEV+FDq72uEs8fa63SsjSu7WO+yns4iMhiCmdi3KQuZjv4gbCPpLlBfuHpI1s7HGlLmky6jTdtyh78CYZUuMOW7hmIvmaJLS6p5pn44W01WFJ1lIcw4vo1cgHgUWXzdevhvufwIPVFH0HqO1JREUYLucYOaDjXn+Gu4mpUUY/vCZK+jtRVpZM8cPCKdzqJVGtrWmfNAbkB7hnnLE1xVGr5S07wRqRhuWMatAXiV6LjGO334HfRAyCf7ECSbe4AfTDm4+b40sgi23eIOODX5C/D/vuEqS/pMJihP48Xpo9VHAICXUj/Y5kPzfs6aeYgykjUlO1i0mIMqOs+FdbhafG9K6Sds28giOKOHXBM9/LKGSmJXdl+aFLaJhjpMPdKW4j32Q9hMlTM+JS0owXeH8BZyXilWEkKOBdVWN5fQGd+cwgkbGtKdSXu9Rkhy0onRAJjhbPFUNOiK1xb2WafpPedR9wSD9vhrjAgSUVWQ3G5dQP9HN4anqD5XSDOILH6dSqMIdtXLZeQkefn/tZFfwZoBKZHDEArBxERxR2HGbIxvbM3lCosmEIu+7a+y9yuF1VgVWCA6sB8gL7CYcimOeY4GrmCoQzhYiDQMy7iuY3uVtXEMnqlXzVdCemCZtq5VqX1+rcMMjYe8+mIEziXSKVgc6PVGwojEGa/B1JaRUnrjubutR3/G/lbZ+WLeeBI15EBF1lTNVtEQif75bdkgKLDCIn7fS7qvYZRqKBUKZAczX+Qjt8AzHarDsntQjSv4liCLvaS1pm5vzMJhr1kLb/7bZ8JolVctKjLU5Y19McwIchDL4mT4MQiU3w+3uWwxpIR3B7jh6+gP0TBQxdtrw/R9iwn3w7Jqjk992Usfw+u1aYuWV5WeiV/nG+j+BZihb/4jqkJc2KbEOO/WK/RBizrrGlUJ/TCSGqGqJu4ER8iFA720XcbAXSbnNRWlfC5c662J2mUBecMzny/2c8dv8y6KJ4WC8J1sfsKjPHLsh+1nMzvM+/qnNWUbylzpGY1vF8gUv+ZEWxaKWPdmrv1yumFyr+u3+GJkhLsf3B3jaZ+Sg0kbp4p5m9AW9+6Ncy4z4elWiDEIfSanLgTZs5F10ey4SiF+wQRSrQbiDI5rYguJsbXvOgJbGTWcaz8mn1/a51Gg+l8nVDIrkex+pt3iFz2+Wj1IoTUqyo+L/TM83vq60M55seavUSdmemfqY6O3zf00b9PSXkAA6aFbjHIGPsSm7Nr0yUwmdIEwdOlK4/QsBJf+er3N7rcuXuAi/3AOUHqN+r4K3kzHNt47Ay+8pv5Wf+BB6uaZgAtYWiQtb400fMjzg1sRHhlCgLN/DEnyu8QMZ0F07L47it0AskwhCm+4jV7w8Z/mEjpSZIwYY255FD1al2725szfJnpmLyB8OBw6opVt07G2JRksp5OYuxiZ/Wo88Gr9s/80gU6aTj/4yeiebiCpxMDSlJG96KxzMmOBDUik9LBBbW//PXDyKCJjlxdGQuWnoG5cc2A1eU8GhsdcHPCJkKlEI5izet/1TODwiNGajASHblXer2N6js0sAzb9KduWRGYDQANEodwAIQpCvKQ85NHdz53QPwP+6KRel9i4rEyr9B08vi4KdwmaiM3kEFveHJii8RoX9eddfJq5USawH83OyfRWDEurNDs+bA5C3B7oRbniFrayssrJuxWvs9n3yH3QTquS5h1BwkHQGFk5kPWKJ/oCBhUsk90c3Jyj1LWB+NL8CsMBwI5FQ1Z3Z+S8dMRbN4QJE4LQTfOfEPNoKn34eQAqv52RFxQGnP7iJuXTZf3ca7hs+a9skwSLQ5ccpxT8RGtx/eTGLiv/oxQAzIL9O05qfejY0c1SAvuH/B0sR279VEo5Bnln44A7YyTiR/IZUFm5oawBfp/aR72OXmQrYk7VrWIvYd9c+wOjwH2PSVtGuVlOgnxIbB4CFUZJZRSQKuWGutUQ5M3gxyIqHw==');
CREATE TABLE factories (
    name TEXT PRIMARY KEY,
    definitions_id TEXT NOT NULL REFERENCES definitions (id)
);
INSERT INTO "factories" VALUES('default','f5a0ac4c-ee84-4269-99f3-33e368c90612');
CREATE TABLE key_check (
    id BIGINT PRIMARY KEY,
    sealed TEXT NOT NULL
);
CREATE TABLE leader (
    -- As the key, so that a writer's FOR KEY SHARE holds up a takeover and not a renewal.
    term BIGINT PRIMARY KEY,
    replica TEXT NOT NULL,
    address TEXT NOT NULL,
    -- By the database's clock; 0 while nobody leads.
    expires_at BIGINT NOT NULL
);
INSERT INTO "leader" VALUES(0,'','',0);
CREATE TABLE outlines (
    run_id TEXT PRIMARY KEY REFERENCES pipeline_runs (id) ON DELETE CASCADE,
    record TEXT NOT NULL
);
INSERT INTO "outlines" VALUES('c761173c-4ec4-4e66-b352-7f45629bb974','[{"name":"Denied","type":"Lookup","depends_on":[],"container":"","branch":"","inactive":false}]');
INSERT INTO "outlines" VALUES('15574b4c-b52b-4b99-8994-a87ebba5834c','[{"name":"Login","type":"WebActivity","depends_on":[],"container":"","branch":"","inactive":false},{"name":"Call","type":"ExecutePipeline","depends_on":[{"activity":"Login","conditions":["Succeeded"]}],"container":"","branch":"","inactive":false},{"name":"Copy","type":"Copy","depends_on":[{"activity":"Call","conditions":["Completed"]}],"container":"","branch":"","inactive":false},{"name":"After","type":"WebActivity","depends_on":[{"activity":"Copy","conditions":["Succeeded"]}],"container":"","branch":"","inactive":false}]');
INSERT INTO "outlines" VALUES('17705680-e3a4-419a-8efd-8ca99963193a','[{"name":"Denied","type":"Lookup","depends_on":[],"container":"","branch":"","inactive":false}]');
CREATE TABLE pages (
    run_id TEXT NOT NULL REFERENCES pipeline_runs (id) ON DELETE CASCADE,
    -- The same for every attempt of an activity, since a retry goes on from the same plan.
    instance TEXT NOT NULL,
    id TEXT NOT NULL,
    sealed TEXT NOT NULL,
    PRIMARY KEY (run_id, instance, id)
);
CREATE TABLE pipeline_runs (
    id TEXT PRIMARY KEY,
    factory TEXT NOT NULL,
    -- In lower case.
    pipeline TEXT NOT NULL,
    status TEXT NOT NULL,
    started_at BIGINT NOT NULL,
    ended_at BIGINT,
    -- A server's run has its definitions here. One of `gristmill run` has an owner instead.
    definitions_id TEXT REFERENCES definitions (id),
    owner TEXT,
    record TEXT NOT NULL,
    sealed TEXT
, updated_at BIGINT, group_id TEXT NOT NULL DEFAULT '', trigger_name TEXT NOT NULL DEFAULT '', trigger_run TEXT NOT NULL DEFAULT '', is_latest TEXT NOT NULL DEFAULT 'true');
INSERT INTO "pipeline_runs" VALUES('c761173c-4ec4-4e66-b352-7f45629bb974','default','child','Failed',1798710931676902,1798710931803381,NULL,'state.db.run-F7UEQk','{"id":"c761173c-4ec4-4e66-b352-7f45629bb974","group_id":"c761173c-4ec4-4e66-b352-7f45629bb974","factory":"default","pipeline":"Child","definitions":null,"parameters":{"apiKey":"planted-local","word":"**********"},"options":{"table_schema_from_first_row":false,"lookup_row_limit":5000},"invoked_by":{"name":"Manual","id":"e0131447e87f49758c49d73e48fd6503","invoked_by_type":"Manual","pipeline_name":"","pipeline_run_id":""},"status":"Failed","message":"Operation on target Denied failed: ErrorCode=401, http://127.0.0.1:1 answered 401 Unauthorized. Check the credentials. Unknown session PLANTED-COOKIE","started":"2026-12-31T09:55:31.676902455Z","ended":"2026-12-31T09:55:31.803381376Z","updated":"2026-12-31T09:55:31.803381376Z","superseded":false,"callers":[],"call":0,"secure_parameters":[],"error_code":"2100","variables":{},"returned":{}}',NULL,1798710931803381,'c761173c-4ec4-4e66-b352-7f45629bb974','','','true');
INSERT INTO "pipeline_runs" VALUES('15574b4c-b52b-4b99-8994-a87ebba5834c','default','main','InProgress',1798710932425243,NULL,'f5a0ac4c-ee84-4269-99f3-33e368c90612',NULL,'{"id":"15574b4c-b52b-4b99-8994-a87ebba5834c","group_id":"15574b4c-b52b-4b99-8994-a87ebba5834c","factory":"default","pipeline":"Main","definitions":"f5a0ac4c-ee84-4269-99f3-33e368c90612","parameters":{"password":"planted-parameter"},"options":{"table_schema_from_first_row":false,"lookup_row_limit":5000},"invoked_by":{"name":"Manual","id":"6e87bd69c1f84ac0b5508db11cfbef52","invoked_by_type":"Manual","pipeline_name":"","pipeline_run_id":""},"status":"InProgress","message":"","started":"2026-12-31T09:55:32.425243981Z","ended":null,"updated":"2026-12-31T09:55:32.682865026Z","superseded":false,"callers":[],"call":0,"secure_parameters":[],"error_code":"","variables":null,"returned":null}','FAqeav18TRFBl8n7u2AFQMjOGB5y7HzfktmiXHTPnS9YL2H2xq9e2JH6xzpXHHfOSQMXfbtejGPZqa+t',1798710932682865,'15574b4c-b52b-4b99-8994-a87ebba5834c','','','true');
INSERT INTO "pipeline_runs" VALUES('17705680-e3a4-419a-8efd-8ca99963193a','default','child','Failed',1798710932656982,1798710932676163,'f5a0ac4c-ee84-4269-99f3-33e368c90612',NULL,'{"id":"17705680-e3a4-419a-8efd-8ca99963193a","group_id":"17705680-e3a4-419a-8efd-8ca99963193a","factory":"default","pipeline":"Child","definitions":"f5a0ac4c-ee84-4269-99f3-33e368c90612","parameters":{"apiKey":"planted-argument","word":"**********"},"options":{"table_schema_from_first_row":false,"lookup_row_limit":5000},"invoked_by":{"name":"Call","id":"9e2f7ca0-dfd3-499d-9ec6-47470e772e7d","invoked_by_type":"PipelineActivity","pipeline_name":"Main","pipeline_run_id":"15574b4c-b52b-4b99-8994-a87ebba5834c"},"status":"Failed","message":"Operation on target Denied failed: ErrorCode=401, http://127.0.0.1:1 answered 401 Unauthorized. Check the credentials. Unknown session PLANTED-COOKIE","started":"2026-12-31T09:55:32.656982913Z","ended":"2026-12-31T09:55:32.676163361Z","updated":"2026-12-31T09:55:32.676163361Z","superseded":false,"callers":[{"run_id":"15574b4c-b52b-4b99-8994-a87ebba5834c","pipeline":"Main"}],"call":1,"secure_parameters":[],"error_code":"2100","variables":{},"returned":{}}','R49yl/hSfdhNB01JWdiwiC0SDRsyvDS+ljXD+44NxfFA/JCOmeTXakZ5LBRYXmkQwFrv9h6aETqKv+C8CcEopptPpckUbxA3pg7ihN5Huw==',1798710932676163,'17705680-e3a4-419a-8efd-8ca99963193a','','','true');
CREATE TABLE tasks (
    run_id TEXT NOT NULL REFERENCES pipeline_runs (id) ON DELETE CASCADE,
    activity BIGINT NOT NULL,
    position BIGINT NOT NULL,
    sealed TEXT NOT NULL,
    PRIMARY KEY (run_id, activity, position)
);
INSERT INTO "tasks" VALUES('15574b4c-b52b-4b99-8994-a87ebba5834c',2,0,'ods/IvIXyfRX3vT3yarjnYLpchmjcEhynotdkkI6GZmQp2riTcJSKOzIU8sADNm1caxflhksT2G1MgXLlEKnGeyH+GbpW02sXto+H2kFV6RDfd+q6/qMKgAcNaZPuO5t9GoUhfK+3ATq6p18BRppOlRWtrJqo99Ydun69EN+Je8SkhCKXhdJPIrPqEHKRHEgU05Tk1IVoq1DLc7WRdEbUmm/mpfu3dgsWcB1l/oWYcAVYiHApJ2c4zPXDOig7LLnXCy0LSSHfvQHSnYSjIj9fmK4sBAIphV9xdYqhGm63Jev71oHUpFkG19z2RJn4ERF+AQVTfzbEvp9NCcEkBU7aieSFJneIluPNYO82NsxtYJAxjLc/RE3Mm3Jp4DSMMbFfxvMn+CrMBl5mjP6gXT8tsbj8dMNDStVKwXZRML1JGOd8c7uE0PFYAU7AtBVLayayN6+xQIeVs57QWqqd4LUAAZKWqmV9pl6XX7Yisrsx2LwlaOTQv40GMjJLbwibu61Gywa10+CX0ArcyLCkHSuDkg6U+HtmS0yTjY9m4RXyboB3YXOh4b7xY6h3A==');
CREATE TABLE tokens (
    digest TEXT PRIMARY KEY,
    record TEXT NOT NULL
);
CREATE TABLE triggers (
    factory TEXT NOT NULL,
    -- In lower case.
    name TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (factory, name)
);
CREATE INDEX pipeline_runs_by_start ON pipeline_runs (started_at, id);
CREATE INDEX pipeline_runs_by_end ON pipeline_runs (ended_at);
CREATE INDEX pipeline_runs_by_definitions ON pipeline_runs (definitions_id);
CREATE INDEX audit_by_time ON audit (made_at, id);
CREATE INDEX pipeline_runs_by_factory ON pipeline_runs (factory, started_at, id);
CREATE INDEX pipeline_runs_by_pipeline ON pipeline_runs (factory, pipeline, started_at, id);
CREATE INDEX pipeline_runs_by_status ON pipeline_runs (factory, status, started_at, id);
CREATE INDEX pipeline_runs_by_update ON pipeline_runs (updated_at);
COMMIT;
